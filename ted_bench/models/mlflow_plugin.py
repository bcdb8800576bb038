"""An MLflow plug-in whose only effect is that importing MLflow imports `ted_bench`.

The loader inside a model of format 1 puts that release's code first on `sys.path` unless
`ted_bench` is already imported, which would replace the installed package for the whole process.
"""


class EmptyRunContext:
    def in_context(self) -> bool:
        return False
