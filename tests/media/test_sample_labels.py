import numpy as np
import pytest

from ramscan.golden import Design, InputError
from ramscan.golden.metrics.evaluation import encode_sample_labels, evaluate_samples
from ramscan.media import read_sample_labels, write_sample_labels


@pytest.mark.parametrize("suffix", [".csv", ".json", ".npy"])
@pytest.mark.parametrize(
    "classes",
    [
        ["007", "10E1", "1E2", "7", "100"],
        ["1", "1.0", "1.10", "1.1"],
        ["NA", "nan", "None", "label", "unknown"],
        ["=a", "'=a", "+", "-1", "@b", "'c", " =d", '="e"'],
        ["a,b", "a;b", "a\tb", 'a"b', "a\nb", " padded "],
        [-1, 0, 7],
        [0.0, 2.0],
        [False, True],
    ],
    ids=str,
)
def test_written_labels_round_trip(tmp_path, classes, suffix):
    design = Design((1, 1), classes=list(map(str, classes)))
    indices = np.arange(len(classes), dtype=np.uint8)[::-1]
    write_sample_labels(path := tmp_path / f"labels{suffix}", indices, np.array(classes))
    assert np.array_equal(
        encode_sample_labels(design, read_sample_labels(path, len(indices))), indices
    )


@pytest.mark.parametrize("classes", [["a", "b"], [0, 1]], ids=str)
def test_rejected_samples_read_back_unlabelled(tmp_path, classes):
    design, indices = Design((1, 1), classes=list(map(str, classes))), np.uint8([0, 255, 1])
    write_sample_labels(tmp_path / "labels.csv", indices, np.array(classes))
    labels = read_sample_labels(tmp_path / "labels.csv", 3)
    assert evaluate_samples(design, indices, labels).pixels.tolist() == [1, 1]
    with pytest.raises(InputError, match="unknown label"):
        evaluate_samples(design, np.uint8([0, 0, 1]), labels)


@pytest.mark.parametrize(
    "text",
    [
        "007\n1E2\n1.0",
        "code\n007\n1E2\n1.0\n",
        "id;label\r\n0;007\r\n1;1E2\r\n2;1.0\r\n;\r\n",
        "Label\tnote\n007\ta, b\n1E2\t\n1.0\tc;d\n",
        'sep=;\nLine 4, night shift\n\nmass;label;\n1,5; "007";\n2,5;1E2;\n3;1.0;\n',
        'label\n="007"\n="1E2"\n="1.0"\n',
        "sample,label\n2,1.0\n0,007\n1,1E2\n",
    ],
)
def test_label_file_dialects_read_alike(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text, "utf-8-sig", newline="")
    assert read_sample_labels(path, 3).tolist() == ["007", "1E2", "1.0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0;a\n1;b\n", "one must be headed `label`"),
        ("id\tkind\n0\ta\n1\tb\n", "one must be headed `label`"),
        ("id,label\n0,a,b\n1,c\n", "line 2 has 3 cells"),
        ("id,label\n0,a\n1,\n", "no label for sample 1"),
        ("label,Label\na,b\nc,d\n", "several columns are headed"),
        ('label\na\n"b\n', "not valid CSV"),
    ],
)
def test_ambiguous_label_file_is_refused(tmp_path, text, cause):
    (path := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_sample_labels(path, 2)


def test_text_code_does_not_match_number():
    with pytest.raises(InputError, match="unknown label '100'"):
        encode_sample_labels(Design((1, 1), classes=["007", "1E2"]), [100])
