"""Enough of GitHub Actions to run a workflow's `run:` steps. Actions become copies between folders."""

import fnmatch
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import yaml


def evaluate(expression, context):
    def lookup(match):
        return match[0] if match[0].startswith("'") else repr(context.get(match[0], ""))

    code = re.sub(r"'[^']*'|\b[a-z]+(\.[\w-]+)+", lookup, expression.replace("!cancelled()", "True"))
    return eval(code.replace("&&", " and "), {"fromJSON": json.loads, "format": str.format})


def expand(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: str(evaluate(match[1].strip(), context)), str(text))


def should_run(item, context, after_failure):
    condition = item.get("if", "True")
    # As on GitHub, only a condition that asks about the status outlives a failure.
    if after_failure and "cancelled()" not in condition:
        return False
    return bool(evaluate(condition.strip("${} "), context))


class Runner:
    def __init__(self, scratch, site, address):
        self.scratch, self.site, self.address = scratch, site, address
        self._installed = {}
        self.runs = []  # each one's folder of artifacts

    def run(self, repository, workflow, lost=(), skip=(), variables=None):
        """Each job's exit status, by its name. The machines of `lost` jobs die before their first step."""
        self.repository, self.log, self.summary = repository, "", self._folder() / "summary"
        self._artifacts = self._folder()
        self.runs.append(self._artifacts)
        statuses, shared = {}, {"github.run_attempt": 1, "github.ref_name": "main", **(variables or {})}
        for key, job in yaml.safe_load(workflow.read_text())["jobs"].items():
            needs = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
            failed = any(shared[f"needs.{name}.result"] != "success" for name in needs)
            if key in skip or not should_run(job, shared, failed):
                shared[f"needs.{key}.result"] = "skipped"
                continue
            matrix = job.get("strategy", {}).get("matrix")
            entries = evaluate(matrix["include"].strip("${} "), shared) if matrix else [{}]
            assert 0 < len(entries) <= 256
            own = {}
            for entry in entries:
                context = shared | {f"matrix.{name}": value for name, value in entry.items()}
                name = expand(job["name"], context)
                own[name] = "lost" if name in lost else self._job(job, context)
                shared |= {
                    f"needs.{key}.outputs.{n}": expand(v, context) for n, v in job.get("outputs", {}).items()
                }
            shared[f"needs.{key}.result"] = "failure" if any(own.values()) else "success"
            statuses |= own
        return statuses

    def _folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _job(self, job, context):
        workspace, temp, status = self._folder(), self._folder(), 0
        context["runner.temp"] = str(temp)
        context |= {f"env.{name}": expand(value, context) for name, value in job.get("env", {}).items()}
        for step in job["steps"]:
            if not should_run(step, context, status):
                continue
            if "uses" in step:
                outputs = self._action(step, context, workspace)
            else:
                ended, outputs = self._script(
                    step, job.get("env", {}) | step.get("env", {}), context, workspace
                )
                status = status or ended
            context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
        return status

    def _script(self, step, settings, context, workspace):
        assert "${{" not in step["run"], "a value must reach a script as a variable, and never as its text"
        temp = Path(context["runner.temp"])
        # Installing gives the same in every job, so it is done once.
        if step["run"] in self._installed:
            (temp / "path").write_text(self._installed[step["run"]])
            return 0, {}
        (temp / "output").write_text("")
        (temp / "path").touch()
        # Not the folder of the tests' own `crashmatrix`: the workflow has to install one.
        inherited = (p for p in os.environ["PATH"].split(":") if not Path(p, "crashmatrix").exists())
        path = [*(temp / "path").read_text().split(), f"{sys.base_prefix}/bin", *inherited]
        variables = os.environ | {name: expand(value, context) for name, value in settings.items()}
        variables |= {
            "PATH": ":".join(path),
            "RUNNER_TEMP": str(temp),
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"{self.address}/api",
            "GITHUB_REPOSITORY": "team/crashes",
            "GITHUB_WORKFLOW_REF": "team/crashes/.github/workflows/nightly.yml@refs/heads/main",
            "GITHUB_PATH": str(temp / "path"),
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', '')}",
            # The dependencies are borrowed from the tests' environment, which saves a minute.
            "PYTHONPATH": sysconfig.get_path("purelib"),
            **dict.fromkeys(("PIP_NO_DEPS", "PIP_NO_INDEX", "PIP_IGNORE_INSTALLED"), "1"),
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        ended = subprocess.run(command, cwd=workspace, env=variables, capture_output=True, text=True)
        self.log += ended.stdout + ended.stderr
        if step.get("name") == "Install crashmatrix" and not ended.returncode:
            self._installed[step["run"]] = (temp / "path").read_text()
        return ended.returncode, dict(
            line.split("=", 1) for line in (temp / "output").read_text().splitlines()
        )

    def _action(self, step, context, workspace):
        inputs = {name: expand(value, context) for name, value in step.get("with", {}).items()}
        match step["uses"].partition("@")[0].removeprefix("actions/"):
            case "checkout":
                depth = f"--depth={inputs.get('fetch-depth', 1)}"
                subprocess.run(["git", "clone", "-q", depth, self.repository.as_uri(), workspace], check=True)
            case "upload-artifact" | "upload-pages-artifact":
                if Path(inputs["path"]).exists():
                    shutil.copytree(inputs["path"], self._artifacts / inputs["name"])
                    return {"artifact_id": "1"}
            case "download-artifact" if "name" in inputs:
                shutil.copytree(self.runs[int(inputs.get("run-id", -1))] / inputs["name"], inputs["path"])
            case "download-artifact" if inputs["merge-multiple"] == "True":
                for name in fnmatch.filter(os.listdir(self._artifacts), inputs["pattern"]):
                    shutil.copytree(self._artifacts / name, inputs["path"], dirs_exist_ok=True)
            case "deploy-pages":
                shutil.copytree(self._artifacts / inputs["artifact_name"], self.site, dirs_exist_ok=True)
            case other:
                raise AssertionError(f"{other} has no stand-in")
        return {}
