"""Formats, folders, standard input and buckets."""

import io
import os
import sys

import numpy as np
import pandas as pd
import pytest

from gpuforest import OrdinalForestClassifier, load
from shell import FIT, GRADES, SMALL, assert_saved_model_is, flags, parsed


def excel(frame):
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter("data.xlsx") as book:
        frame.to_excel(book, index=False, startrow=2, sheet_name="data")
        book.sheets["data"]["A1"] = "Trial 7"
    return "data.xlsx --class-order low mid high"


def labelled(suffix):
    def write(frame):
        labels = {"grade": dict(zip((1, 2, 5), GRADES, strict=True))}
        coded = frame.assign(grade=np.array([1, 2, 5])[frame["grade"].cat.codes])
        getattr(pytest.importorskip("pyreadstat"), f"write_{suffix}")(
            coded, f"data.{suffix}", variable_value_labels=labels
        )
        return f"data.{suffix}"

    return write


def transport(frame):
    pytest.importorskip("pyreadstat").write_xport(frame.astype({"grade": str}), "data.xpt")
    return "data.xpt --class-order low mid high"


def parts(name):
    def write(frame):
        os.mkdir("parts")
        for number in range(12):
            frame[8 * number : 8 * number + 8].to_parquet(f"parts/part-{number}.parquet", index=False)
        open("parts/_SUCCESS", "w").close()
        return name

    return write


WRITERS = {
    "feather": lambda frame: frame.to_feather("data.feather") or "data.feather",
    "folder": parts("parts"),
    "pattern": parts("parts/*.parquet"),
    "excel": excel,
    "stata": labelled("dta"),
    "spss": labelled("sav"),
    "sas": transport,
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_format_gives_the_same_model(run, table, X, write):
    X = X.round(6)
    X.loc[[3, 50], ["b", "site"]] = None
    source, *options = write(X.assign(grade=pd.Categorical(table.grade, GRADES, ordered=True))).split()
    run(f"fit {source} --target grade -o model.gpf {flags(SMALL)} {' '.join(options)}")
    expected = OrdinalForestClassifier(class_order=GRADES, **SMALL).fit(X, table.grade)
    assert_saved_model_is(expected, X)
    np.testing.assert_array_equal(parsed(run(f"predict model.gpf {source}"))["p_mid"], expected.predict_proba(X)[:, 2])


def test_partition_folders_are_columns(run, table):
    run(FIT)
    table.to_parquet("parts", partition_cols=["site", "code"], index=False)
    whole, found = (parsed(run(f"predict model.gpf {name} --keep id")) for name in ("data.csv", "parts"))
    pd.testing.assert_frame_equal(*(each.set_index("id").sort_index() for each in (whole, found)))


def test_standard_input(run, monkeypatch, tmp_path):
    run(FIT)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "data.csv").read_bytes())))
    assert run("predict model.gpf -") == run("predict model.gpf data.csv")


@pytest.mark.parametrize("output", ["", "-o out.csv.gz", "-o out.parquet"])
def test_a_stream_gives_the_same_output_or_none(run, table, monkeypatch, output):
    def predicted():
        text = run(line)
        return text or (pd.read_parquet if "parquet" in output else pd.read_csv)(output[3:]).to_csv()

    run(FIT)
    many, line = pd.concat([table] * 30, ignore_index=True), f"predict model.gpf many.csv --keep id {output}"
    many.to_csv("many.csv", index=False)
    whole = predicted()
    monkeypatch.setattr("gpuforest.inputs.files.text.BLOCK_CHARACTERS", 1000)
    assert predicted() == whole
    if output:
        os.remove(output[3:])
    many.assign(a=[*many["a"][:-1], "oops"]).to_csv("many.csv", index=False)
    assert "'oops'" in run(line, 1)
    assert sorted(os.listdir()) == ["data.csv", "many.csv", "model.gpf"]


@pytest.fixture
def bucket(monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, False)
    server.start()
    settings = {"ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()), "EC2_METADATA_DISABLED": "true"}
    for name, value in (
        settings | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "DEFAULT_REGION": "us-east-1"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    s3fs.S3FileSystem.clear_instance_cache()
    (files := s3fs.S3FileSystem()).mkdir("study")
    yield files
    server.stop()


def test_a_job_reads_from_and_writes_to_a_bucket(run, table, bucket):
    for number in range(2):
        bucket.pipe(f"study/rows/{number}.parquet", table[45 * number :][:45].to_parquet(index=False))
    options = f"--target grade --drop id --class-order low mid high {flags(SMALL)}"
    assert run(f"fit s3://study/rows {options} -o s3://study/model.gpf --checkpoint s3://study/search.npz") == run(FIT)
    run("predict s3://study/model.gpf s3://study/rows/*.parquet -o s3://study/out.csv")
    assert bucket.cat("study/out.csv").decode() == run("predict model.gpf data.csv")
    run("report s3://study/model.gpf -o s3://study/report.html")
    assert bucket.cat("study/report.html").startswith(b"<!DOCTYPE")
    assert load("s3://study/model.gpf").summary() == load("model.gpf").summary()
    assert "nothing at s3://study/absent.csv" in run("predict model.gpf s3://study/absent.csv", 1)
    assert "no bucket absent" in run(f"fit data.csv {options} -o s3://absent/model.gpf", 1)


def test_a_missing_driver_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    assert "pip install '.[gs]', which adds gcsfs" in run("predict gs://study/model.gpf data.csv", 1)
