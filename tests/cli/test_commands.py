import errno
import os
import subprocess
import sys

import pytest

from tests.support.plugins import table

CONTRACT = """format model benchmark metric protocol score layers n_stimuli simulated ci p_value
    ceiling normalized best_layer controls provenance""".split()  # noqa: SIM905


def stored_files(tmp_path):
    return [path for part in ("home", "cache") for path in (tmp_path / part).rglob("*.*")]


def test_json_gives_one_object_for_each_model_and_benchmark(cli, bert_folder):
    found = cli("score", "-m", bert_folder, "-b", "demo.tom", "-b", "demo.vision", "--json").objects
    assert [result["benchmark"] for result in found] == ["demo.tom", "demo.vision"]
    assert all(set(CONTRACT) <= set(result) and result["simulated"] for result in found)


def test_the_readable_result_shows_its_layers_and_says_simulated(cli, bert_folder):
    shown = cli("score", "-m", bert_folder, "-b", "demo.tom").stdout
    assert "simulated" in shown.splitlines()[0]
    assert shown.count("\n  layer ") == 3
    assert all("imulated" in line for line in cli("list").stdout.splitlines() if "demo." in line)


def test_help_lists_and_stored_results_import_nothing_heavy(cli, bert_folder):
    score = ["score", "-m", str(bert_folder), "-b", "demo.tom", "--json"]
    first = cli(*score).stdout
    for command in (["--help"], ["list"], score):
        python = [sys.executable, "-X", "importtime", "-m", "mbench", *command]
        done = subprocess.run(python, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "click" in imported
        assert not imported & {"torch", "transformers", "numpy", "pandas"}
    assert done.stdout == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-b koster-hale.tim", "Did you mean koster-hale.tom"),
        ("-b absent.csv", "no such path"),
        ("-b demo.tom -m ./absent", "no such path"),
        ("-b demo.tom --metric ridge", "ridge-pearson"),
        ("-b demo.tom --metric accuracy", "needs labels"),
        ("-b demo.tom --protocol standart", "Did you mean standard"),
        ("-b demo.tom -o levl=subject", "Did you mean level"),
        ("-b demo.tom -o level", "KEY=VALUE"),
        ("-b koster-hale.tom -o sampling=first", "'avg', 'last', 'middle' or 'sentences'"),
        ("-b koster-hale.tom", "MBENCH_OFFLINE is set"),
        ("-b demo.tom --layers 1,,2", "such as 4,8"),
    ],
)
def test_bad_input_gets_a_short_message(arguments, message, cli, bert_folder, tmp_path):
    result = cli("score", "-m", bert_folder, *arguments.split(), fails=True)
    assert message in result.stderr
    assert not result.stdout
    assert not stored_files(tmp_path)


def test_debug_lets_the_exception_through(cli):
    with pytest.raises(Exception, match="Unknown benchmark"):
        cli("score", "-m", "m", "-b", "nothing", "--debug")


def test_an_option_reaches_only_the_plugins_that_declare_it(cli, bert_folder, tmp_path):
    table().to_csv(tmp_path / "t.csv")
    arguments = ["-b", "demo.tom", "-b", tmp_path / "t.csv", "-o", "targets=left", "--json"]
    assert [r["n_targets"] for r in cli("score", "-m", bert_folder, *arguments).objects] == [24, 1]


@pytest.mark.parametrize("writes_allowed", [1, 2])
@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), "Free some space"),
        (KeyboardInterrupt(), "Interrupted"),
    ],
)
def test_a_full_disk_or_ctrl_c_leaves_the_stores_whole(
    error, message, writes_allowed, cli, bert_folder, tmp_path, monkeypatch
):
    written = []

    def fsync(descriptor):
        written.append(descriptor)
        if len(written) > writes_allowed:
            raise error

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        assert message in cli("score", "-m", bert_folder, "-b", "demo.tom", fails=True).stderr
    assert [path.suffix for path in stored_files(tmp_path)] == [".npz"]
    cli("score", "-m", bert_folder, "-b", "demo.tom")


def test_an_unwritable_cache_costs_a_warning_only(cli, bert_folder, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert "not cached" in cli("score", "-m", bert_folder, "-b", "demo.tom").stderr


def test_clearing_the_cache_spares_results_and_strangers(cli, bert_folder, tmp_path):
    cli("score", "-m", bert_folder, "-b", "demo.tom")
    (tmp_path / "cache/activations/mine.txt").write_text("keep")
    assert str(tmp_path / "cache") in cli("cache", "info").stdout
    cli("cache", "clear")
    assert sorted(path.suffix for path in stored_files(tmp_path)) == [
        ".json",
        ".nc",
        ".parquet",
        ".txt",
    ]


def test_data_status_and_fetch(cli, real_data):
    reports = {report["benchmark"]: report for report in cli("data", "status", "--json").objects}
    assert (reports["koster-hale.behavior"]["present"], reports["koster-hale.tom"]["damaged"]) == (
        151,
        [],
    )
    assert (
        "235 files ready"
        in cli("data", "fetch", "koster-hale.behavior", "-o", "subjects=all").stdout
    )


def test_data_status_says_where_a_missing_file_comes_from(cli):
    shown = cli("data", "status", "ethics-cs.test").stdout
    assert "3 missing" in shown
    assert "cm_train.csv in https://" in shown


def test_a_score_is_printed_under_any_code_page(tmp_path):
    table().rename(columns={"left": "left 左"}).to_csv(tmp_path / "data.csv", index=False)
    command = [sys.executable, "-m", "mbench", "score", "-m", "tf-idf", "-b", tmp_path / "data.csv"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run(command, env=env, capture_output=True, check=True).stdout
    assert b"  score " in printed
    assert rb"left \u5de6" in printed
