"""A classifier that injects a fault: `trouble` is raise, die, hang, kill_parent or warn."""

import os
import signal
import time
import warnings

from sklearn.dummy import DummyClassifier


class Troubled(DummyClassifier):
    def __init__(self, trouble="none", bad_seed=1, seconds=0.0, log=None, random_state=None):
        super().__init__(strategy="stratified", random_state=random_state)
        self.trouble, self.bad_seed, self.seconds, self.log = trouble, bad_seed, seconds, log

    def fit(self, X, y, sample_weight=None):
        print("library output")
        if self.trouble == "kill_parent" and self.random_state == self.bad_seed:
            os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(self.seconds)
        if self.log:
            with open(self.log, "a") as log:
                print(os.environ.get("SUBMITIT_EXECUTOR", os.getpid()), file=log)
        if self.random_state == self.bad_seed:
            if self.trouble == "raise":
                raise ArithmeticError("injected fault")
            if self.trouble == "die":
                os._exit(7)
            if self.trouble == "hang":
                time.sleep(600)
        if self.trouble == "warn":
            warnings.warn("did not converge", stacklevel=1)
        return super().fit(X, y, sample_weight)
