"""Each record of base/record.h lists exactly the members of its struct."""

import re

from command import ROOT

RECORD = re.compile(r"^SATU_(?:FLEXIBLE_)?RECORD\((\w+),(.*?)\);", re.DOTALL | re.MULTILINE)


def declared_members(text, name):
    end = text.index(f"}} {name};")
    start = text.rindex("typedef ", 0, end)
    members = []
    for declaration in text[text.index("{", start) + 1 : end].split(";")[:-1]:
        kind, names = declaration.split(None, 1)
        members += [(kind, re.match(r"\s*(\w+)", each)[1], each.endswith("[]")) for each in names.split(",")]
    return members[:1] if text.startswith("typedef union", start) else members


def recorded_members(arguments):
    groups = [(macro, names.split(",")) for macro, names in re.findall(r"SATU_(OF|ENDS_IN)\((.*?)\)", arguments, re.S)]
    members = [(kind, name.strip(), macro == "ENDS_IN") for macro, (kind, *names) in groups for name in names]
    return sorted(members, key=lambda member: member[2])


def test_records_match_their_structs():
    checked = 0
    for path in ROOT.glob("src/**/*.[ch]"):
        text = re.sub(r"\s*//.*", "", path.read_text())
        for name, arguments in RECORD.findall(text):
            assert recorded_members(arguments) == declared_members(text, name), f"{name} in {path.name}"
            checked += 1
    assert checked > 100
