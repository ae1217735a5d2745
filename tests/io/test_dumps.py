import gzip
import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
import safetensors.numpy

import tensorlab as tl
from tensorlab.errors import InvalidValueError, TensorLabWarning
from tensorlab.io import dumps
from tensorlab.io.dumps import read_dump

VALUES = np.random.default_rng(0).standard_normal((2, 3, 4)).astype(np.float32)
NUMBERS = [1.5, -2, 0.25, 300]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="dump.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def written(write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    return stream.getvalue()


def npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return written(np.lib.format.write_array_header_1_0, header)


SHAPED = {
    "a.npy": written(np.save, VALUES),
    "A.NPY": written(np.save, np.asfortranarray(VALUES).astype(">f4")),
    "npy_called.bin": written(np.save, VALUES),
    "a.npy.gz": gzip.compress(written(np.save, VALUES)),
    "a.npz": written(np.savez_compressed, output=VALUES),
    "a.pb": onnx.numpy_helper.from_array(VALUES).SerializeToString(),
    "a.safetensors": safetensors.numpy.save({"x": VALUES}),
    "safetensors_called.bin": safetensors.numpy.save({"x": VALUES}, metadata={"format": "pt"}),
}
FLAT = {
    "a.bin": VALUES.tobytes(),
    "a.raw.gz": gzip.compress(VALUES.tobytes()),
    "raw_with_no_suffix": VALUES.tobytes(),
    "a.txt": written(np.savetxt, VALUES.ravel()),
    "a.csv": written(np.savetxt, VALUES.reshape(6, 4), delimiter=",", header="conv 1 2 3"),
    "accent.out": "Ausgabe für conv123\n".encode() + written(np.savetxt, VALUES.ravel()),
    "text.out": written(np.savetxt, VALUES.reshape(2, -1), delimiter="\t"),
}


@pytest.mark.parametrize("name", SHAPED | FLAT)
def test_every_format_gives_the_same_values(saved, name):
    found = read_dump(saved((SHAPED | FLAT)[name], name))
    assert np.array_equal(found, VALUES if name in SHAPED else VALUES.ravel())
    assert found.dtype.isnative


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "uint8", "int64", ">f4"])
def test_raw_binary_in_a_given_dtype(saved, dtype):
    values = np.array([49, 50, 32, 51]).astype(dtype)
    assert read_dump(saved(values.tobytes(), "a.bin"), dtype=dtype).tolist() == [49, 50, 32, 51]


def test_numpy_forgets_that_an_array_was_bfloat16(saved):
    path = saved(written(np.save, VALUES.astype(tl.bfloat16)), "a.npy")
    with pytest.raises(ValueError, match="dtype='bfloat16'"):
        read_dump(path)
    assert np.array_equal(read_dump(path, dtype="bfloat16"), VALUES.astype(tl.bfloat16))


def test_one_of_several_arrays_is_chosen_by_name(saved):
    path = saved(written(np.savez, x=VALUES, y=-VALUES), "a.npz")
    assert np.array_equal(read_dump(path, name="y"), -VALUES)
    for name in None, "z":
        with pytest.raises(ValueError, match="2 arrays: x, y"):
            read_dump(path, name=name)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 0.25 300",
        "\ufeff1.5,-2\r\n0.25,300\r\n",
        "1.5\r-2\r.25\r+3E2\r",
        "\n\n  1.5 ,\t-2,\n\n,,\n0.25, 300, \n\n",
        "1.5;-2;\n0.25;300;",
        "1.5|−2\xa00.25|3e+02",
        '"1.5","-2"\n"0.25","300"',
        "Output of conv3\n\nleft,right\n1.5,-2\n0.25,300",
        "output: 1.5 -2\n0.25 300",
        "conv1 1.5 -2\n0.25 300",
        "output=1.5 -2 0.25 300",
        "\t1.5\t\t-2\n\t0.25\t\t300",
        "1.5, -2, 0.25,\n300,\n",
        "static const float out[] = {1.5f, -2,\n 0.25F, 300UL};\n",
        "float out[] = {0x1.8p+0f, -0x1p1, 0x1p-2, 300};",
        "<tf.Tensor: id=12, shape=(4,), dtype=float32, numpy=array([1.5, -2., 0.25, 300.])>",
        "#pragma once\n/* 2 rows */\nfloat out[2][2] = {\n\t{1.5, -2},\n\t{0.25, 0x12c},\n};",
        "[np.float32(1.5), np.int8(-2), np.float64(0.25), np.int64(300)]",
        "tensor([[  1.5000,  -2.0000],\n  [0.2500, 300.0000]], device='cuda:0', grad_fn=<Add0>)",
        "Parameter containing:\ntensor([1.5, -2, 0.25, 300], requires_grad=True)",
        "x: tensor([[[1.5, -2]],\n\n  [[0.25, 300]]], dtype=torch.float16)",
        "tf.Tensor([  1.5   -2.     0.25 300.  ], shape=(4,), dtype=float32)",
        "<tf.Variable 'w:0' shape=(4,) dtype=float32, numpy=array([1.5, -2., 0.25, 300.])>",
        "tensor(1.5, grad_fn=<AddBackward0>)\ntensor([-2, 0.25, 300])",
        '{"logits": [1.5, -2, 0.25, 300]}',
        "scores: 0.01 *\n 150 -200\n 25 30000\n",
        "sep=;\n1,5;-2\n0,25;300",
        "1,5\t-2\n0,25\t300",
        '"1,5",-2\n"0,25",300',
        "# shape 2 2\n1.5 -2 # row 0\n0.25 300 // row 1",
        "[[1.5, -2], [0.25, 300]]",
        "array([[  1.5 ,  -2.  ],\n       [  0.25, 300.  ]], dtype=float32)",
        "{1.5f, -2.f, 0.25f, 300.0f};",
    ],
)
@pytest.mark.filterwarnings("error")
def test_text_as_people_save_it(saved, text):
    assert read_dump(saved(text)).tolist() == NUMBERS


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Output of layer 3\n1.5,-2\n0.25,300", "'3' in line 1"),
        ("Run 7 took 12.5 ms\n1.5\n-2\n0.25\n300", "'7' in line 1, '12.5' in line 1"),
        ("Output (1, 4)\n1.5 -2 0.25 300", "'1, 4' in line 1"),
        ("tensor([1.5, -2, 0.25, 300],\n scale=0.1, zero_point=10)", "'0.1' in line 2"),
        ("output: 1.5\n-2\n0.25\n300", "as a value: '1.5'"),
        ("1.5 -2 0.25 300\n[ CPUFloatType{3,2} ]", "has 4 values"),
    ],
)
def test_a_number_in_doubt_is_named(saved, text, named):
    with pytest.warns(UserWarning, match=named):
        assert read_dump(saved(text)).tolist() == NUMBERS


@pytest.mark.parametrize(
    "text",
    [
        "Tensor(shape=[2, 2], dtype=float32, place=Place(gpu:0),\n [[1.5, -2.],\n [0.25, 300.]])",
        "tf.Tensor(\n[[  1.5   -2.  ]\n [  0.25 300.  ]], shape=(2, 2), dtype=float32)",
        "<tf.Tensor: shape=(2, 2), dtype=float32, numpy=\narray([[1.5, -2.],\n [0.25, 300.]])>",
        "Tensor<type: float shape: [2,2] values: [1.5 -2][0.25 300]>",
        "(2, 2)\n[[1.5 -2]\n [0.25 300]]",
        "(2, 2) [[1.5 -2]\n [0.25 300]]",
        "out shape: (2, 2)\narray([[1.5, -2],\n [0.25, 300]])",
        "[[1.5 -2]\n [0.25 300]] (2, 2)",
        "array([[1.5, -2],\n [0.25, 300]])\n(2, 2)",
        "torch.Size([2, 2])\ntensor([[1.5, -2],\n [0.25, 300]])",
        "Columns 1 to 10.01 *\n 150\n 25\n\nColumns 2 to 2-2\n 300\n[ CPUFloatType{2,2} ]",
        '[\n  { "name" : "y"\n  , "dimensions" : "2x2"\n  , "values" : [ 1.5, -2, 0.25, 300 ]\n}]',
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_stated_shape_is_kept(saved, text):
    assert read_dump(saved(text)).tolist() == [NUMBERS[:2], NUMBERS[2:]]


def test_libtorch_prints_pages_out_of_order_each_with_its_own_factor(saved):
    pages = {"1,1": "0.01 *\n 100", "2,1": " 3", "1,2": "1e-05 *\n 2e5", "2,2": " 4"}
    text = "\n".join(f"({place},.,.) = \n{page}\n" for place, page in pages.items())
    found = read_dump(saved(text + "[ CPUFloatType{2,2,1,1} ]"))
    assert np.allclose(found, np.arange(1, 5).reshape(2, 2, 1, 1))


@pytest.mark.parametrize("printer", [str, repr, lambda array: str(array.tolist())])
@pytest.mark.parametrize("values", [VALUES, VALUES * 1e-9, VALUES > 0, np.arange(-50, 50)])
def test_what_numpy_prints(saved, printer, values):
    assert np.allclose(read_dump(saved(printer(values))), values.ravel(), atol=0, rtol=1e-5)


def test_trtexec_writes_several_outputs_and_a_nan_that_json_lacks(saved):
    output = '{{ "name" : "{}", "dimensions" : "1x3", "values" : [ 1, -nan, -inf ] }}'.format
    path = saved(f"[\n  {output('boxes')}\n, {output('inf')}\n]", "out.json")
    np.testing.assert_array_equal(read_dump(path, name="inf"), [[1, np.nan, -np.inf]])
    with pytest.raises(ValueError, match="2 arrays: boxes, inf"):
        read_dump(path)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int64", "uint8", "bool"])
def test_safetensors_of_any_type_by_name(saved, dtype):
    values = np.abs(VALUES).astype(tl.bfloat16).astype(dtype)
    path = saved(safetensors.numpy.save({"x": VALUES, "y": values}), "a.safetensors")
    assert read_dump(path, name="y").dtype == values.dtype
    assert np.array_equal(read_dump(path, name="y"), values)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_in_another_encoding_is_not_read_as_floats(saved, encoding):
    with pytest.raises(ValueError, match="not UTF-8"):
        read_dump(saved("Ausgabe für conv1\n0.5\n1.25\n-3.75\n2.0\n".encode(encoding), "a.out"))


def test_small_raw_files_with_no_suffix_are_not_taken_for_text(saved):
    for values in np.random.default_rng(0).standard_normal((300, 2)).astype("f"):
        assert np.array_equal(read_dump(saved(values.tobytes(), "blob")), values)


def test_nan_and_infinity_as_c_libraries_print_them(saved):
    found = read_dump(saved("nan -nan(ind) NaN inf -INF Infinity"))
    np.testing.assert_array_equal(found, [np.nan] * 3 + [np.inf, -np.inf, np.inf])


def test_integers_in_text_keep_all_their_bits(saved):
    assert read_dump(saved("9007199254740993,-4"), dtype="int64").tolist() == [2**53 + 1, -4]
    for text in "1.5", "256", "-1", "nan":
        with pytest.raises(ValueError, match="as uint8"):
            read_dump(saved(text), dtype="uint8")


def test_a_lone_comma_between_digits_is_asked_about(saved):
    path = saved("\n1,5\n2,25\n")
    with pytest.raises(ValueError, match=r"line 2 has '1,5'.*decimal="):
        read_dump(path)
    assert read_dump(path, decimal=",").tolist() == [1.5, 2.25]
    assert read_dump(path, decimal=".").tolist() == [1, 5, 2, 25]
    assert read_dump(saved("1,5,2\n25,3,4")).tolist() == [1, 5, 2, 25, 3, 4]


def test_a_long_line_is_not_split_inside_a_number(saved):
    values = np.arange(200_000) + 0.125
    assert np.array_equal(read_dump(saved(" ".join(map(str, values)))), values)


MNN_PRINT = (
    "====== Tensor 0x55d0c8a3e2f0 ======\nDimension: 1, 2, 1, 2, \n"
    "Data: batch 0:\n1, 2, \n--------------\n3, 4, \n--------------\n"
)


def test_mnns_printed_form_keeps_its_shape(saved):
    assert read_dump(saved(MNN_PRINT)).tolist() == [[[[1, 2]], [[3, 4]]]]
    with_shape_line = "\t**Tensor shape**: 1, 2, 1, 2, \n" + MNN_PRINT.replace("\n", "\r\n")
    assert read_dump(saved(with_shape_line)).shape == (1, 2, 1, 2)


def test_mnns_print_of_a_packed_matrix_has_its_padding(saved):
    text = "====== Tensor 0x1 ======\nDimension: 1, 3, \nData: 1.0, 2.5, -3.0, 0.0, \n"
    with pytest.warns(UserWarning, match="has 4 values"):
        assert read_dump(saved(text)).tolist() == [1, 2.5, -3, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.0 2.0\n3.O 4.0", "line 2 has '3.O'"),
        ("1.0 2.O\n3.0 4.0", "line 1 has '2.O'"),
        ("input 1 3 2 2\n0.5 1.5", "line 1 .* may be values"),
        ("a: 1.0 2.0\nb: 3.0 4.0", "line 2 has 'b'"),
        ("a: [1, 2]\nb: [3, 4]", "line 2 .* one tensor"),
        ("out[0] = 1.5\nout[1] = 2.5", "line 2 has 'out"),
        ("[[1, 2],\n [None, 3]]", "line 2 has 'None'"),
        ("1.0\t2.0\t3.0\n4.0\t\t6.0", "line 2 .* empty cell"),
        ("1.0\t2.0\n\t4.0", "line 2 .* empty cell"),
        ("1.0\t\n3.0\t4.0", "line 1 .* empty cell"),
        ("1.0\t\t3.0", "line 1 .* empty cell"),
        ('1.0\n""\n3.0', "line 2 .* empty cell"),
        ("1.5\n[ CPUFloatType{1} ]\n" * 2, "line 2 .* second tensor"),
        ("title\n1.0\n\ntotal 1.0", "line 4 has 'total'"),
        ("1.0,2.0,3.0\n4.0,,6.0", "line 2 .* empty cell"),
        ("1.0,2.0,3.0\n,5.0,6.0", "line 2 .* empty cell"),
        ("1.0,2.0\n3.0,\n5.0,6.0", "line 2 .* empty cell"),
        (",0\n0,1.5\n1,2.5", "line 1 .* empty cell"),
        ('2.5\n"1,234.5"', "line 2 .* thousands"),
        ("2,5;1 234,5", "line 1 .* thousands"),
        ("a,b\n#DIV/0!,2.5\n1.0,2.0", "line 2 has '#DIV/0!'"),
        ("  0.5000-11.2500  3.0000", "line 1 .* ran together"),
        ("output0.01 *\n 1.5 2.5\n[ CPUFloatType{2} ]", "line 1 .* factor"),
        ("0.5 1.#INF -1.#IND 4", "line 1 has '#INF'"),
        ("1,2\t3 4", "line 1 .* one number or two"),
        ("n/a 2.5\n1.0 2.0", "line 1 has 'n/a'"),
        ("1.5,(2.25)", "line 1 .* negative"),
        ("2,5;1.234,5", "line 1 .* thousands"),
        ("[0.1 0.2 ... 0.9]", "line 1 .* left values out"),
        (MNN_PRINT * 2, "line 9 .* second tensor"),
        ("", "no line of numbers"),
        ("just words", "no line of numbers"),
        ("1.5 2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_unclear_text_is_refused_with_the_cause_and_the_line(saved, text, message):
    with pytest.raises(tl.TensorLabError, match=message):
        read_dump(saved(text))


@pytest.mark.parametrize("name", [*SHAPED, "a.bin", "a.raw.gz"])
def test_a_truncated_file_is_refused(saved, name):
    content = (SHAPED | FLAT)[name]
    for size in 0, 9, len(content) - 5:
        with pytest.raises(tl.TensorLabError, match=r"cut short|as an ONNX tensor"):
            read_dump(saved(content[:size], name))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a file was unpickled",)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.npy", written(np.save, np.array([Trap()]))),
        ("a.npz", written(np.savez, np.array([Trap()]))),
        ("a.pt", pickle.dumps(Trap())),
        ("bare.npy", pickle.dumps(Trap())),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_nothing_is_unpickled(saved, name, content):
    with pytest.raises(tl.TensorLabError, match=r"pickle|NumPy file"):
        read_dump(saved(content, name))


def test_an_onnx_tensor_cannot_name_another_file(saved):
    proto = onnx.TensorProto(data_type=1, dims=[24], data_location=onnx.TensorProto.EXTERNAL)
    proto.external_data.add(key="location", value=saved(VALUES.tobytes(), "other.bin").name)
    with pytest.raises(ValueError, match="another file"):
        read_dump(saved(proto.SerializeToString(), "a.pb"))


def test_files_past_a_limit_are_refused_before_memory_is_taken(saved, monkeypatch):
    monkeypatch.setattr(dumps, "MAX_TEXT_BYTES", 2**22)
    sparse = saved(b"", "huge.bin")
    with sparse.open("wb") as stream:
        stream.truncate(2**30 + 4)
    archive = saved(b"", "claims.npz")
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("x.npy", npy_header((2**20, 2**20)))
    swelling = saved(gzip.compress(b"0 " * 2**22), "swells.txt.gz")
    paths = [sparse, archive, swelling, saved(npy_header((2**40,)), "claims.npy")]
    tracemalloc.start()
    try:
        for path in paths:
            with pytest.raises(ValueError, match="limit"):
                read_dump(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_bad_arguments(saved, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_dump(tmp_path / "absent.npy")
    for path, options, message in [
        (tmp_path, {}, "folder"),
        (3, {}, "Expected a path"),
        (saved("1"), {"dtype": "object"}, "Try 'float32'"),
        (saved("1"), {"dtype": "floot"}, "Try 'float32'"),
        (saved("1"), {"decimal": ";"}, "decimal"),
    ]:
        with pytest.raises(tl.TensorLabError, match=message):
            read_dump(path, **options)


def test_a_number_in_a_specifier_is_not_the_array(tmp_path):
    (tmp_path / "k.txt").write_text("alignas(16) static const int8_t k[2][2] = {{1,-2},{3,4}};")
    with pytest.warns(UserWarning, match="'16' in line 1"):
        assert read_dump(tmp_path / "k.txt").tolist() == [1, -2, 3, 4]


@pytest.mark.parametrize(
    ("name", "text"),
    [("run.out", "\x1b[32moutput:\x1b[0m 0.5 -1.25 3.0\n"), ("out.bin", "0.500\n-1.250\n3.000\n")],
)
def test_text_is_not_taken_for_floats(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_dump(tmp_path / name).tolist() == [0.5, -1.25, 3.0]


def test_values_in_a_comment_are_named(tmp_path):
    (tmp_path / "a.txt").write_text("# version 1.2\n# output: 0.5 -1.25\n3 4\n")
    with pytest.warns(UserWarning, match="comment.* line 2"):
        assert read_dump(tmp_path / "a.txt").tolist() == [3, 4]


def test_a_print_that_breaks_off_is_read_with_a_warning(tmp_path):
    (tmp_path / "a.txt").write_text("tensor([0.5, -1.25, 4.")
    with pytest.warns(UserWarning, match="cut short"):
        assert read_dump(tmp_path / "a.txt").tolist() == [0.5, -1.25, 4]


def test_a_value_that_touches_its_title_is_read_or_named(tmp_path):
    (tmp_path / "a.txt").write_text("输出\N{FULLWIDTH COLON}1.5 2.5\n3.5 4.5\n", "utf-8")
    assert read_dump(tmp_path / "a.txt").tolist() == [1.5, 2.5, 3.5, 4.5]
    (tmp_path / "a.txt").write_text("out-1.5\n2.5\n")
    with pytest.warns(UserWarning, match="out-1.5"):
        read_dump(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "text", ["float a[] = { - 0.5f, 1.5f };", "[null, 0.5, 1.5]", "[[-- --]\n [0.5 1.5]]"]
)
def test_a_word_inside_the_bracket_is_no_title(saved, text):
    with pytest.raises(ValueError, match="is not a number"):
        read_dump(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "Reading output...1.5, -2, 0.25, 300",
        "#define CONV1_WT {1.5, -2, \\\n 0.25, 300}",
        "[1, 4]\n[[1.5 -2. 0.25 300.]]",
        "(4,) float32\n[1.5 -2. 0.25 300.]",
        "100 *\n 0.015 -0.02 0.0025 3\n[ Variable[CPUFloatType]{4} ]",
        "1.5 -2\n0.25 300\n[ QuantizedCPUQUInt8Type{2,2}, qscheme: affine, scale: 0.25 ]",
    ],
)
def test_more_ways_to_print(saved, text):
    np.testing.assert_allclose(tl.read_dump(saved(text, "dump.txt")).ravel(), NUMBERS)


@pytest.mark.parametrize(
    "text",
    [
        "output0.5 1.5 2.5",
        "3f000000\n0\n404",
        "#0: 1 2 3\n5 6 7",
        "0.5 // 1e-05 2e-05\n3",
        "#define W {1,-2,3,4}\nint bias[2] = {5, 6};",
    ],
)
def test_numbers_in_a_title_or_a_comment_that_may_be_values_are_named(saved, text):
    with pytest.warns(TensorLabWarning, match="not as"):
        tl.read_dump(saved(text, "dump.txt"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("rows.txt", b"[0] 0.5\n[1] 1.5\n", "row's number"),
        ("gbk.dat", "输出结果\n0.5 1.5 -2.0 3.0\n".encode("gbk"), "not UTF-8"),
        ("weights.h5", b"\x89HDF\r\n\x1a\n" + bytes(120), "is a .h5 file"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidValueError, match=cause):
        tl.read_dump(tmp_path / name)


def test_a_title_does_not_make_text_raw_and_a_second_array_is_told(tmp_path):
    (tmp_path / "titled.bin").write_text("conv\n1.500 -2.000 0.250 300.000\n")
    assert tl.read_dump(tmp_path / "titled.bin").tolist() == NUMBERS
    with (tmp_path / "two.npy").open("wb") as file:
        np.save(file, NUMBERS)
        np.save(file, VALUES)
    with pytest.warns(TensorLabWarning, match="Only the first"):
        assert tl.read_dump(tmp_path / "two.npy").tolist() == NUMBERS


@pytest.mark.parametrize("show", [str, repr])
@pytest.mark.parametrize("text", ["Layer 3\n{}", "output 3 {}", "3 {}", "{}\n3\n"])
def test_a_number_outside_the_brackets_is_named_and_is_no_value(saved, text, show):
    with pytest.warns(TensorLabWarning, match="not (taken )?as values: '?3"):
        assert read_dump(saved(text.format(show(np.reshape(NUMBERS, (2, 2)))))).tolist() == NUMBERS


def test_sizes_before_a_libtorch_tensor_and_signed_bytes_in_hex(saved):
    text = "[1, 4]\n 1.5 -2 0.25 300\n[ CPUFloatType{1,4} ]"
    assert read_dump(saved(text)).tolist() == [NUMBERS]
    for name, values in {"int8_t": [-1, -128, 127], "uint8_t": [255, 128, 127]}.items():
        assert read_dump(saved(f"const {name} w[] = {{0xff, 0x80, 0x7f}};")).tolist() == values
    with pytest.raises(ValueError, match="outside the brackets"):
        read_dump(saved("[1, 4]\n1.5 -2 0.25 300"))


@pytest.mark.parametrize(
    "text",
    [
        "ff 10 20",
        "ff\n10\n20\n",
        "a 10 20",
        "out: FF\t10\t20",
        "0a ff 10 20",
        "1_000 10 20",
        "0o17 10 20",
    ],
)
def test_a_number_in_another_spelling_does_not_pass_for_a_title_unnamed(saved, text):
    title = text.rpartition("10")[0].strip()
    with pytest.warns(TensorLabWarning, match=f"not as a value: '{title}'"):
        assert read_dump(saved(text)).tolist() == [10, 20]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("10 1f 20", "may be hex"), ("10 ff 20", "not a number"), ("int w[] = {1, -017};", "octal")],
)
def test_another_base_among_the_values_is_refused(saved, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_dump(saved(text))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "a\n10\n20",
        "c0;c1\n10;20",
        "fc: 10 20",
        "a [10 20]",
        "fc 10.0 20",
        "10f 20f",
        "{10f, 20}",
        "{010.0, 2e+001}",
        "010 020",
    ],
)
def test_titles_and_decimals_that_look_like_another_base_are_read(saved, text):
    assert read_dump(saved(text)).tolist() == [10, 20]


@pytest.mark.parametrize("mark", [";", "\t"])
def test_a_cell_with_a_point_does_not_split_the_cells_with_commas(saved, mark):
    path = saved("1,5;-2\n0.25;300,0".replace(";", mark))
    with pytest.raises(ValueError, match="'1,5', which may be one number or two"):
        read_dump(path)
    assert read_dump(path, decimal=",").tolist() == NUMBERS
    assert read_dump(saved("1.5,-2;0.25,300".replace(";", mark))).tolist() == NUMBERS


@pytest.mark.filterwarnings("error")
def test_full_width_characters_are_read_as_plain_ones(saved):
    text = "".join(chr(ord(each) + 0xFEE0) for each in "out:1.5,-2,0.25,300")
    assert read_dump(saved(text)).tolist() == NUMBERS
