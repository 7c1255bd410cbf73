"""Changes that keep a file's syntax, and so get past the parser to the code behind it."""

import re
import struct

ODD_NUMBERS = [0, 1, 2, 3, -1, -2, 255, 65536, 10**6, 2**31 - 1, 2**31, -(2**31), 2**63 - 1]
ODD_TEXTS = [
    b"",
    b"0.5",
    b"-0.0",
    b"1e39",
    b"1e308",
    b"1e999",
    b"nan",
    b"NaN",
    b"inf",
    b"null",
    b"[]",
]
_NUMBER = re.compile(rb"-?\d[\d.e+-]*")
_WORD = re.compile(rb"[A-Za-z][\w:]*")
_ITEM = re.compile(
    rb'<\w+[^<>]*/>| \w+="[^"]*"|"\w+": ?[^,{}\[\]]+,|[\d.]+[, ]|\w+=.*\n|\[[^\[\]]*\]'
)


def mutate(parser, data, rng):
    """`rng` is a `random.Random`."""
    change = {"onnx": _change_field, "xgboost-ubjson": _change_bytes}.get(parser, _change_text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        data = change(data, rng) if data else data
    return data


def _change_text(data, rng):
    pattern = rng.choice([_NUMBER, _NUMBER, _NUMBER, _WORD, _ITEM])
    found = list(pattern.finditer(data))
    if not found:
        return data
    old, other = rng.choice(found), rng.choice(found)[0]
    if pattern is _NUMBER:
        new = rng.choice([other, b"%d" % rng.choice(ODD_NUMBERS), rng.choice(ODD_TEXTS)])
    else:
        new = other if pattern is _WORD else rng.choice([other, b"", old[0] * 2])
    return data[: old.start()] + new + data[old.end() :]


def _change_bytes(data, rng):
    form = rng.choice([">b", ">i", ">q", ">f"])
    number = rng.choice([0.5, float("nan"), float("inf")] if form == ">f" else ODD_NUMBERS)
    size = struct.calcsize(form)
    new = struct.pack(form, number) if form == ">f" else (number % 256**size).to_bytes(size, "big")
    start = rng.randrange(len(data))
    return data[:start] + new + data[start + size :]


def _change_field(data, rng):
    from google.protobuf.message import DecodeError
    from onnx import ModelProto

    try:
        proto = ModelProto.FromString(data)
    except DecodeError:
        return data
    messages, fields = [proto], []
    for message in messages:
        for field, value in message.ListFields():
            fields.append((message, field, value))
            if field.message_type:
                messages += value if field.is_repeated else [value]
    if fields:
        _change_value(*rng.choice(fields), fields, rng)
    return proto.SerializeToString()


def _change_value(message, field, value, fields, rng):
    if field.message_type or field.enum_type or rng.random() < 0.15:
        if field.is_repeated:
            del value[rng.randrange(len(value))]
        else:
            message.ClearField(field.name)
        return
    donor = rng.choice([other for _, kind, other in fields if kind is field])
    new = rng.choice(donor) if field.is_repeated else donor
    if isinstance(new, float):
        new = rng.choice([new, float("nan"), float("inf"), 0.0])
    elif isinstance(new, int) and rng.random() < 0.7:
        new = rng.choice([n for n in ODD_NUMBERS if field.type == field.TYPE_INT64 or n < 2**31])
    if isinstance(new, bytes) and field.type == field.TYPE_STRING:
        return  # not UTF-8, so protobuf will not take it
    if field.is_repeated:
        value[rng.randrange(len(value))] = new
    else:
        setattr(message, field.name, new)
