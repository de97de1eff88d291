"""Describes the public interface as facts, one to a line. Run it to add new facts to released/interface.txt."""

import ctypes
import enum
import importlib
import inspect
import re
import subprocess
import sys

from pycparser import CParser, c_ast, c_generator

from command import BUILD, ROOT, satu_command

RECORD = ROOT / "tests/released/interface.txt"
MODULES = ["satu", "satu.lite", "satu.llm"]
# Callers allocate these, or step through arrays of them, and they have no size field. So they cannot grow.
FIXED_STRUCTS = re.compile(
    r"satu_(error|image_transform|outline_list|part_option|micro_(tensor|report|custom_op)"
    r"|image_shape|detection|labels|export_sizes|operator_count|placed_operator|compared_tensor|new_file"
    r"|board_custom_op|open_size)"
)
NO_CODE = -(2**31)  # Of an operator that no file has.
STANDARD_TYPES = "bool size_t ptrdiff_t uint8_t int32_t uint32_t int64_t uint64_t"


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


class Anonymise(c_ast.NodeVisitor):
    """Parameters' names are no part of a C interface."""

    def visit_ParamList(self, node):
        for parameter in node.params:
            inner = parameter
            while not isinstance(inner, c_ast.TypeDecl):
                inner = inner.type
            inner.declname = None
        self.generic_visit(node)


def c_facts():
    includes = "".join(f'#include "{path}"\n' for path in sorted(ROOT.glob("include/satu/*.h")))
    text, ours = "", False
    for line in output_of("cc", "-E", "-dD", f"-I{ROOT}/include", "-", input=includes).splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            ours = "include/satu/" in marker[1]
        elif number := ours and re.match(r"#define (SATU_\w+) (\d+)$", line):
            yield f"macro {number[1]} = {number[2]}"
        elif not line.startswith("#") and (ours or line.strip() in ("_Bool", "((void *)0)")):
            text += re.sub(r"__attribute__\(\(.*?\)\)\)", "", line) + "\n"
    tree = CParser().parse("".join(f"typedef int {name};" for name in STANDARD_TYPES.split()) + text)
    Anonymise().visit(tree)

    def show(node):
        return " ".join(c_generator.CGenerator().visit(node).split())

    for node in tree.ext[len(STANDARD_TYPES.split()) :]:
        if isinstance(node, c_ast.FuncDef):
            yield f"declaration {show(node.decl)}"
            continue
        body = node.type.type if isinstance(node.type, c_ast.TypeDecl) else node.type
        if isinstance(body, c_ast.Enum) and body.values:
            yield from (f"enumerator {item.name} = {show(item.value)}" for item in body.values.enumerators)
        elif isinstance(body, c_ast.Struct) and body.decls:
            name = node.name or body.name
            yield from (f"struct {name} field {index}: {show(field)}" for index, field in enumerate(body.decls))
            if FIXED_STRUCTS.fullmatch(name):
                yield f"struct {name} has {len(body.decls)} fields"
        else:
            yield f"declaration {show(node)}"


class Operator(ctypes.Structure):
    """The start of a satu_op."""

    _fields_ = (("id", ctypes.c_int), ("name", ctypes.c_char_p), ("code", ctypes.c_int32))


class Row(ctypes.Structure):
    """The start of a satu_micro_op."""

    _fields_ = (("op", ctypes.POINTER(Operator)), ("families", ctypes.c_uint32), ("run", ctypes.c_void_p))


def is_promised(library, name):
    """Rows are generated for every operator and type. `inspect --target` prints only those that can take a node."""
    if not re.match(r"satu_micro_[A-Z]", name):
        return True
    row = Row.in_dll(library, name)
    return row.op.contents.code != NO_CODE and (name.endswith("_any") or row.run is not None)


def symbol_facts():
    library = ctypes.CDLL(BUILD / "libsatu.so")
    for line in output_of("nm", "--dynamic", "--defined-only", BUILD / "libsatu.so").splitlines():
        if is_promised(library, name := line.split()[-1]):
            yield f"symbol {name}"


def flag_facts():
    for command in re.findall(r"^  ([a-z][\w-]*) ", satu_command("--help").stdout, re.M):
        for letter, name, value in re.findall(
            r"^  (?:-(\w),)? +--([\w-]+)( [A-Z])?", satu_command(command, "--help").stdout, re.M
        ):
            yield f"flag {command} --{name}{' VALUE' if value else ''}"
            if letter:
                yield f"flag {command} -{letter} is --{name}"


def python_facts(path, thing):
    yield f"python {path}"
    if inspect.ismodule(thing):
        for name in getattr(thing, "__all__", []):
            yield from python_facts(f"{path}.{name}", getattr(thing, name))
    elif isinstance(thing, enum.EnumMeta):
        yield from (f"python {path}.{member.name} = {member.value!r}" for member in thing)
    elif inspect.isclass(thing):
        for name, member in vars(thing).items():
            made_by_satu = name == "__init__" and re.match(r"Made by|Given by", thing.__doc__ or "")
            if (not name.startswith("_") or name in ("__init__", "__call__")) and not made_by_satu:
                yield from python_facts(f"{path}.{name}", member)
    elif inspect.isfunction(thing):
        for index, parameter in enumerate(inspect.signature(thing).parameters.values()):
            place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else index
            if parameter.name != "self":
                yield f"python {path} parameter {place}: {parameter.replace(annotation=parameter.empty)}"


def current_facts():
    python = [fact for name in MODULES for fact in python_facts(name, importlib.import_module(name))]
    return {*c_facts(), *symbol_facts(), *flag_facts(), *python}


def recorded_facts():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    sys.path.insert(0, str(BUILD / "python"))
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(recorded_facts() | current_facts())))
