"""A load and a verification as tasks."""

import hashlib
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from .._client import Client
from .._errors import Error, Unfinished, UsageError
from .._results import Load, Verification
from ._rejects import rejects_folder

try:
    from airflow.sdk import BaseOperator
except ImportError:  # Airflow 2
    from airflow.models import BaseOperator
try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # Older releases of Airflow
    from airflow.exceptions import AirflowFailException


class _Operator(BaseOperator):
    # `env` is rendered only when the task runs, as Airflow stores and shows what these fields are rendered to.
    template_fields: Sequence[str] = ("table", "paths", "settings", "options", "rejects")
    template_ext: Sequence[str] = (".toml",)
    _command: ClassVar[Callable[..., Load | Verification]]

    def __init__(
        self,
        *,
        table: str,
        paths: str | Sequence[str],
        rejects: str | None,
        settings: str | None = None,
        options: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.table = table
        self.paths = paths
        self.rejects = rejects
        self.settings = settings
        self.options = options or {}
        self.env = env or {}
        self._client: Client | None = None
        self._is_killed = False
        if isinstance(self.options, Mapping):
            # A misspelled option fails the import of the DAG, and not the night.
            inspect.signature(type(self)._command).bind(None, table, paths, rejects=rejects, **self.options)

    def execute(self, context: Any) -> dict[str, Any]:
        try:
            summary = self._summary(self._run(context))
        except Error as error:
            result = self._summary(error.result) if isinstance(error.result, Load | Verification) else None
            self.log.info("Result: %s", result)
            if self.do_xcom_push:
                context["ti"].xcom_push(key="failure", value={"code": error.code, "result": result})
            if isinstance(error, Unfinished):
                raise
            raise AirflowFailException(str(error)) from None
        except Exception as error:
            raise AirflowFailException(f"{type(error).__name__}: {error}") from error
        self.log.info("Result: %s", {name: value for name, value in summary.items() if value is not None})
        return summary

    def on_kill(self) -> None:
        self._is_killed = True
        if self._client is not None:
            self._client.stop()

    def _run(self, context: Any) -> Load | Verification:
        for name, value in self.options.items():
            # A missing XCom must not turn off a safety check such as `expect_rows`.
            if value is None:
                raise UsageError("arguments", f"the option `{name}` is None; give it a value, or leave it out")
        env = {name: str(value) for name, value in self.render_template(dict(self.env), context).items()}
        self._client = Client(settings=self.settings, env=env, logger=self.log)
        if self._is_killed:
            self._client.stop()
        instance = context["ti"]
        identity = repr((instance.dag_id, instance.task_id, instance.run_id, instance.map_index))
        task = f"{instance.task_id[:100]}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        with rejects_folder(self.rejects, task, self.log) as folder:
            return type(self)._command(self._client, self.table, self.paths, rejects=folder, **self.options)

    def _summary(self, result: Load | Verification) -> dict[str, Any]:
        """The counts, and the names of the files in `rejects`. It leaves out `raw`, whose samples name keys."""
        summary = {name: value for name, value in vars(result).items() if name != "raw"}
        for name in ("rejects_file", "swept_file"):
            if summary.get(name) is not None:
                summary[name] = None if self.rejects is None else os.path.basename(summary[name])
        return summary


class LoadOperator(_Operator):
    """Runs `lastword.load`, with `options` as its keywords. Airflow retries it only after exit code 4.

    `rejects` is where rejected and swept rows are kept: a URL of object storage, or a folder that outlives the worker.
    None states that they may be lost.
    """

    _command = Client.load


class VerifyOperator(_Operator):
    """Runs `lastword.verify`, with `options` as its keywords. Airflow retries it only after exit code 4."""

    _command = Client.verify

    def __init__(self, *, rejects: str | None = None, **kwargs: Any) -> None:
        super().__init__(rejects=rejects, **kwargs)
