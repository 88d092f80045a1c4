#!/usr/bin/python3
"""Prints layouts.inc from the headers of the given interpreters: make-layouts.py PYTHON..."""

import json
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

HEADERS = """runtime pystate interp gil frame interpframe code dict object genobject debug_offsets""".split()

# Before 3.11 the keys of a dict are declared in no installed header.
PRELUDE = """
#if PY_MINOR_VERSION < 11
struct _dictkeysobject { Py_ssize_t dk_refcnt, dk_size; void *dk_lookup; Py_ssize_t dk_usable, dk_nentries;
                         char dk_indices[]; };
#endif
static int kind_bit(void)
{
    PyASCIIObject text = {0};
    unsigned bits;
    text.state.kind = 1;
    memcpy(&bits, &text.state, sizeof bits);
    return __builtin_ctz(bits);
}
"""


class Field(NamedTuple):
    name: str
    value: str  # TYPE.MEMBER for an offset, or else an expression
    since: int = 8  # minor versions
    until: int = 99
    published: str = ""  # its member of _Py_DebugOffsets


FIELDS = [
    Field(
        "runtime_interpreters",
        "_PyRuntimeState.interpreters.head",
        published="runtime_state.interpreters_head",
    ),
    Field("runtime_gil", "_PyRuntimeState.ceval.gil", until=11),
    Field("interpreter_next", "PyInterpreterState.next", published="interpreter_state.next"),
    Field("interpreter_threads", "PyInterpreterState.tstate_head", until=10),
    Field(
        "interpreter_threads",
        "PyInterpreterState.threads.head",
        11,
        published="interpreter_state.threads_head",
    ),
    Field("interpreter_modules", "PyInterpreterState.modules", until=11),
    Field(
        "interpreter_modules",
        "PyInterpreterState.imports.modules",
        12,
        99,
        "interpreter_state.imports_modules",
    ),
    Field("interpreter_gil", "PyInterpreterState.ceval.gil", 12, published="interpreter_state.ceval_gil"),
    Field("gil_holder", "struct _gil_runtime_state.last_holder"),
    Field("gil_locked", "struct _gil_runtime_state.locked"),
    Field("gil_size", "sizeof(struct _gil_runtime_state)"),
    Field("thread_next", "PyThreadState.next", published="thread_state.next"),
    Field("thread_interpreter", "PyThreadState.interp", published="thread_state.interp"),
    Field("thread_id", "PyThreadState.thread_id", published="thread_state.thread_id"),
    Field("thread_frame", "PyThreadState.frame", until=10),
    Field("thread_frame", "PyThreadState.current_frame", 13, published="thread_state.current_frame"),
    Field("thread_cframe", "PyThreadState.cframe", 10, 12),
    Field("cframe_previous", "CFrame.previous", 10, 10),
    Field("cframe_previous", "_PyCFrame.previous", 11, 12),
    Field("cframe_frame", "_PyCFrame.current_frame", 11, 12),
    Field("frame_previous", "PyFrameObject.f_back", until=10),
    Field("frame_previous", "_PyInterpreterFrame.previous", 11, published="interpreter_frame.previous"),
    Field("frame_code", "PyFrameObject.f_code", until=10),
    Field("frame_code", "_PyInterpreterFrame.f_code", 11, 12),
    Field("frame_code", "_PyInterpreterFrame.f_executable", 13, published="interpreter_frame.executable"),
    Field("frame_instruction", "PyFrameObject.f_lasti", until=10),
    Field("frame_instruction", "_PyInterpreterFrame.prev_instr", 11, 12),
    Field("frame_instruction", "_PyInterpreterFrame.instr_ptr", 13, published="interpreter_frame.instr_ptr"),
    Field("frame_globals", "PyFrameObject.f_globals", until=10),
    Field("frame_globals", "_PyInterpreterFrame.f_globals", 11),
    Field("frame_locals", "PyFrameObject.f_localsplus", until=10),
    Field("frame_locals", "_PyInterpreterFrame.localsplus", 11, published="interpreter_frame.localsplus"),
    Field("frame_top", "_PyInterpreterFrame.stacktop", 11, 13),
    Field("frame_top", "_PyInterpreterFrame.stackpointer", 14, published="interpreter_frame.stackpointer"),
    Field("frame_owner", "_PyInterpreterFrame.is_entry", 11, 11),
    Field("frame_owner", "_PyInterpreterFrame.owner", 12, published="interpreter_frame.owner"),
    Field("frame_copy", "_PyInterpreterFrame.tlbc_index", 14, published="interpreter_frame.tlbc_index"),
    Field("least_entry_owner", "1", 11, 11),
    Field("least_entry_owner", "FRAME_OWNED_BY_CSTACK", 12, 13),
    Field("least_entry_owner", "FRAME_OWNED_BY_INTERPRETER", 14),
    Field("code_name", "PyCodeObject.co_name", until=10),
    Field("code_name", "PyCodeObject.co_qualname", 11, published="code_object.qualname"),
    Field("code_file", "PyCodeObject.co_filename", published="code_object.filename"),
    Field("code_first_line", "PyCodeObject.co_firstlineno", published="code_object.firstlineno"),
    Field("code_lines", "PyCodeObject.co_lnotab", until=9),
    Field("code_lines", "PyCodeObject.co_linetable", 10, published="code_object.linetable"),
    Field("code_bytecode", "PyCodeObject.co_code_adaptive", 11, published="code_object.co_code_adaptive"),
    Field("code_copies", "PyCodeObject.co_tlbc", 14, published="code_object.co_tlbc"),
    Field("code_flags", "PyCodeObject.co_flags"),
    Field("code_arguments", "PyCodeObject.co_argcount", published="code_object.argcount"),
    Field("code_keywords", "PyCodeObject.co_kwonlyargcount"),
    Field("code_stack_size", "PyCodeObject.co_stacksize"),
    Field("code_locals", "PyCodeObject.co_varnames", until=10),
    Field("code_locals", "PyCodeObject.co_localsplusnames", 11, published="code_object.localsplusnames"),
    Field("code_cells", "PyCodeObject.co_cellvars", until=10),
    Field("code_frees", "PyCodeObject.co_freevars", until=10),
    Field("generator_frame", "PyGenObject.gi_iframe", 11, published="gen_object.gi_iframe"),
    Field("generator_state", "PyGenObject.gi_frame_state", 11, published="gen_object.gi_frame_state"),
    Field("state_created", "FRAME_CREATED", 11),
    Field("state_executing", "FRAME_EXECUTING", 11),
    Field("object_size", "sizeof(PyObject)"),
    Field("object_type", "PyObject.ob_type"),
    Field("managed_dict", "-3 * 8", 11, 12),
    Field("managed_dict", "MANAGED_DICT_OFFSET", 13),
    Field("type_name", "PyTypeObject.tp_name"),
    Field("type_flags", "PyTypeObject.tp_flags"),
    Field("type_size", "PyTypeObject.tp_basicsize"),
    Field("type_base", "PyTypeObject.tp_base"),
    Field("type_members", "PyTypeObject.tp_members"),
    Field("type_dict_offset", "PyTypeObject.tp_dictoffset"),
    Field("type_keys", "PyHeapTypeObject.ht_cached_keys", published="heap_type_object.ht_cached_keys"),
    Field("string_length", "PyASCIIObject.length"),
    Field("string_state", "PyASCIIObject.state"),
    Field("string_kind_bit", "kind_bit()"),
    Field("string_ascii", "sizeof(PyASCIIObject)"),
    Field("last_published", "sizeof(PyASCIIObject)", 13, published="unicode_object.asciiobject_size"),
    Field("string_compact", "sizeof(PyCompactUnicodeObject)"),
    Field("bytes_data", "PyBytesObject.ob_sval"),
    Field("tuple_items", "PyTupleObject.ob_item"),
    Field("list_items", "PyListObject.ob_item"),
    Field("set_used", "PySetObject.used"),
    Field("set_mask", "PySetObject.mask"),
    Field("set_table", "PySetObject.table"),
    Field("dict_used", "PyDictObject.ma_used"),
    Field("dict_keys", "PyDictObject.ma_keys"),
    Field("dict_values", "PyDictObject.ma_values"),
    Field("values_items", "PyDictValues.values", 11),
    Field("keys_size", "PyDictKeysObject.dk_size", until=10),
    Field("keys_size", "PyDictKeysObject.dk_log2_index_bytes", 11),
    Field("keys_kind", "PyDictKeysObject.dk_kind", 11),
    Field("keys_count", "PyDictKeysObject.dk_nentries"),
    Field("keys_indices", "PyDictKeysObject.dk_indices"),
    Field("function_name", "PyFunctionObject.func_qualname"),
]
ONLY_FREE_THREADED = {"frame_copy", "code_copies"}


class Build(NamedTuple):
    minor: int
    is_free_threaded: bool
    include: Path


def builds_of(python: str) -> list[Build]:
    """The free-threaded build has the same headers."""
    script = (
        "import json, sys, sysconfig; print(json.dumps([sys.version_info[1], sysconfig.get_path('include')]))"
    )
    minor, include = json.loads(subprocess.check_output([python, "-c", script]))
    flags = [True] if include.endswith("t") else [False, True] if minor >= 13 else [False]
    return [Build(minor, flag, Path(include)) for flag in flags]


def evaluate(build: Build, expressions: list[str]) -> list[int]:
    headers = ["Python.h", "frameobject.h", *(f"internal/pycore_{name}.h" for name in HEADERS)]
    source = "".join(f"#include <{name}>\n" for name in headers if (build.include / name).exists())
    prints = "".join(f'printf("%d\\n", (int)({expression}));\n' for expression in expressions)
    source += f"#include <stddef.h>\n{PRELUDE}int main(void) {{\n{prints}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        includes = [
            f"-I{build.include}",
            f"-I{build.include}/internal",
            f"-I{build.include}/internal/mimalloc",
        ]
        defines = ["-DPy_BUILD_CORE", "-DNDEBUG", *["-DPy_GIL_DISABLED=1"] * build.is_free_threaded]
        command = ["cc", "-w", *defines, *includes, "-xc", "-", "-o", f"{folder}/probe"]
        subprocess.run(command, input=source, text=True, check=True)
        return [int(line) for line in subprocess.check_output([f"{folder}/probe"]).split()]


def wrapped(items: list[str]) -> str:
    return textwrap.fill(", ".join(items), 100, initial_indent="    ", subsequent_indent="    ")


def members(build: Build, values: dict[str, str]) -> str:
    expressions = ["offsetof(%s, %s)" % tuple(v.split(".", 1)) if "." in v else v for v in values.values()]
    numbers = evaluate(build, expressions)
    return "{\n" + wrapped([f".{name}={number}" for name, number in zip(values, numbers)]) + "\n}"


def is_published(build: Build, field: Field) -> bool:
    newer = {"heap_type_object": 15, "gen_object": 14}
    return bool(field.published) and build.minor >= newer.get(field.published.split(".")[0], 13)


def row(build: Build) -> str:
    fields = [
        field
        for field in FIELDS
        if field.since <= build.minor <= field.until
        and (build.is_free_threaded or field.name not in ONLY_FREE_THREADED)
    ]
    fixed = {field.name: field.value for field in fields if not is_published(build, field)}
    published = {f.name: f"_Py_DebugOffsets.{f.published}" for f in fields if is_published(build, f)}
    text = f"{{{build.minor}, {str(build.is_free_threaded).lower()}, .fixed = {members(build, fixed)}"
    return text + (f", .published = {members(build, published)}" if published else "") + "},"


if __name__ == "__main__":
    builds = sorted(build for python in sys.argv[1:] for build in builds_of(python))
    print("/* Written by make-layouts.py. */\n#ifdef LAYOUT_FIELDS")
    print(wrapped(list(dict.fromkeys(field.name for field in FIELDS))))
    print("#else", *map(row, builds), "#endif", sep="\n")
