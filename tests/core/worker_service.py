"""The functions that test_processes.py calls in a worker process."""

import json
import os
import threading


class KeywordOnlyError(Exception):
    """Pickling succeeds, and unpickling fails."""

    def __init__(self, *, code):
        super().__init__(f"code {code}")


def echo_value(value):
    print("output that must not corrupt the reply")
    return value


def raise_error(error):
    raise error


def raise_error_with_lock():
    raise KeyError("locked", threading.Lock())


def raise_keyword_only_error():
    raise KeywordOnlyError(code=7)


def parse_invalid_json():
    json.loads("{")


def create_lock():
    return threading.Lock()


def exit_process(code):
    os._exit(code)
