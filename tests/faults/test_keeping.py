"""What `run` must not lose, and what it must not let out."""

import json
import os

from tests.faults.sites import BOTH

RUN = ("run", "--engine=sandbox")


def stored(site):
    cells = json.loads((site.project / "results/results.json").read_text())["cells"]
    return {f"{cell['environment']} {cell['case']}": cell for cell in cells}


def test_a_rerun_without_evidence_keeps_what_was_measured(site, mirror):
    seeded = site.store.names()
    measured = site.command(*RUN).cells["bad crash"]
    site.command("merge", "results", "--out", "before")
    files = dict(mirror.files)
    mirror.files.clear()
    for name in set(site.store.names()) - set(seeded):
        site.store.remove(name)

    assert set(site.command(*RUN, status=3).outcomes.values()) == {"unavailable"}
    kept = stored(site)["bad crash"]
    assert kept.pop("failed_rerun")["outcome"] == "unavailable"
    assert kept == measured
    assert "a rerun was unavailable" in site.command("diff", "before", "results", status=1).said

    mirror.files.update(files)
    assert site.command(*RUN).outcomes == BOTH
    assert "failed_rerun" not in stored(site)["bad crash"]


def test_a_hang_under_a_passing_time_limit_does_not_speak_for_the_project(site):
    site.write(slow={"run": "sleep 30"})
    assert site.command(*RUN, "--env=bad", "--timeout=0.3").outcomes["bad slow"] == "hang"
    site.write(slow={"run": "sleep 30", "needs": "tiny==1"})
    site.command(*RUN, "--env=good")
    assert [name for name, cell in stored(site).items() if "outdated" in cell] == ["bad slow"]


def test_the_users_own_journals_are_left_alone(site):
    (folder := site.project / "results").mkdir()
    own = {"journal.jsonl": '{"day": 1}\n', "journal-2.jsonl": ""}
    for name, text in own.items():
        (folder / name).write_text(text)
    site.command(*RUN)
    site.command("merge", "results", "--out", "results")
    assert {file.name: file.read_text() for file in folder.glob("*.jsonl")} == own


def test_a_secret_is_in_no_output_and_no_hash(site):
    script = 'echo "$HF_TOKEN $PLAIN"; sh -c "kill -SEGV \\$\\$" "$HF_TOKEN"'
    site.write(tells={"run": ["sh", "-c", script]}, builds={"run": "true", "build": "false"})
    hashes = set()
    for secret in ("hunter2", "swordfish"):
        options = (f"--set-env=HF_TOKEN={secret}", "--set-env=PLAIN=shown")
        run = site.command(*RUN, "--env=good", *options, status=3)  # so the journal stays
        site.command("export", "tells", "good", "--out", secret[0], *options)
        cell = run.cells["good tells"]
        assert (cell["outcome"], cell["attempts"][0]["stdout"]) == ("segfault", "<withheld> shown\n")
        assert "--env HF_TOKEN" in (readme := (site.project / secret[0] / "README.md").read_text())
        assert "What was measured" in readme
        files = [file.read_bytes() for file in site.project.rglob("*") if file.is_file()]
        assert secret not in run.said + json.dumps(run.cells) + str(files)
        hashes.add(cell["provenance"]["case_hash"])
    assert len(hashes) == 1


def test_damage_that_only_reading_shows_is_repaired_before_a_surprise(site):
    site.command(*RUN, "--env=good")
    [file] = site.store.entries.glob("prefix-*/root/share/tiny")
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"2", b"1"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert site.command(*RUN, "--env=good").cells["good crash"]["counts"] == {"pass": 1}
