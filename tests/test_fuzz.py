"""Damaged files are read or refused with a message: no other error, panic, abort or hang.

Each target gets a few seeded cases. For a long run with fresh seeds:
GIBBSFIT_FUZZ_SECONDS=600 pytest tests/test_fuzz.py -s -k tables
"""

import gzip
import io
import json
import os
import random
import re
import signal
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from children import capped, linux_only
from oracle import KINDS, example, frugal, with_gaps

import gibbsfit as gf
from gibbsfit.io._table import TableFile

SECONDS = int(os.environ.get("GIBBSFIT_FUZZ_SECONDS", 0))
ROWS = example("rbm")[1].draw(12)
NUMBERS = [0, 1, 2, 3, -1, 7, 254, 255, 256, 10**5, 2**31, 2**32, 2**63, 2**64 - 1, 10**30]
FLOATS = [0.5, -0.0, 1e308, -1e308, 5e-324, float("nan"), float("inf"), float("-inf")]
WORDS = [
    *(str(number).encode() for number in NUMBERS + FLOATS),
    *(bytes([byte]) for byte in b"\0\t\n\r \"'#%*,-./;>?@\\{|}~\x1a\x80\xff"),
    *"\ufeff \u2028 ² ٣ ß İ é \U0001f600 1_0 1e999 1,5 NA None //".encode().split(b" "),
    *[b"sep=;\n", b"@data\n", b"@attribute ", b"#=GC RF ", b"/9-1", b"\xff\xfe", b"9" * 5000],
]


def mutate(data, rng):
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        unit = rng.choice([rb"(?s).", rb"[\w.]+", rb"\d+", rb"[^\n]*\n"])
        spans = [found.span() for found in re.finditer(unit, data[:5000])] or [(0, 0)]
        (start, end), other = rng.choice(spans), slice(*rng.choice(spans))
        own = data[start:end]
        news = [b"", rng.randbytes(1), *rng.choices(WORDS, k=3), own * 2, own * 40, data[other]]
        news += [own + rng.choice(WORDS), own.swapcase()]
        data = data[:start] + rng.choice(news) + (data[end:] if rng.random() < 0.97 else b"")
    return data


def mutate_json(value, rng):
    """Changes one part, at any depth."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value, choice = value.copy(), rng.random()
        if choice < 0.08:
            del value[key]
        elif choice < 0.16 and isinstance(value, list):
            value.append(value[key])
        else:
            value[key] = mutate_json(value[key], rng)
        return value
    return rng.choice([*NUMBERS, *FLOATS, None, True, "", "chain", "object", [], {}, [value]])


def written(write):
    write(path := Path("seed"))
    return path.read_bytes()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def read_table(path):
    file = TableFile(path)
    file.filled_bytes(file.table.ffill().bfill().dropna(axis=1))


# A target yields pairs for ever: the content of a file, and a function that uses the file.


def tables(rng):
    seeds = [
        b'id,mood,"say ""x""",n\n1,good,"a,\nb",1.5\n2,NA,c,2\n3,bad,,2\n4,good,c,?\n',
        b"Title\r\n\r\na;b;c\r\nx;y;y\r\n1,0;0;ja\r\n0,0;;nein\r\n1,0;1;ja\r\nTotal;1;\r\n",
        b"# note\n+ - +\n-  + -\n+ + ?\n",
        b"0101\n1100\n0011\n",
        b"@relation r\n@attribute 'a b' {y,n}\n@attribute c numeric\n@data\n'y',1\n?,2\n% c\nn,?\n",
        "a\tb\né\t1\nß\t\n".encode("utf-16"),
    ]
    while True:
        data, wrap = rng.choice(seeds), rng.choice([lambda it: gzip.compress(it, mtime=0), None])
        if rng.random() < 0.1:
            data = wrap(data) if wrap else zipped({"a.csv": data})
        yield mutate(data, rng), read_table


def workbooks(rng):
    gf.io.write_table(pd.DataFrame({"a": [1, None, 0], "b": ["x", "y", None]}), "seed.xlsx")
    with zipfile.ZipFile("seed.xlsx") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    while True:
        name = rng.choice([*members, *["xl/worksheets/sheet1.xml"] * 20])
        yield zipped(members | {name: mutate(members[name], rng)}), read_table


def arrays(rng):
    seeds = [
        b"\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x01\0\1\1\0",
        b"\0\0\x0d\x01\0\0\0\x01\0\0\0\0",
    ]
    for array in (ROWS > 0, with_gaps(ROWS).T, np.array([["a", "é"]]), ROWS.astype(">f2")):
        np.save(buffer := io.BytesIO(), array)
        seeds += [buffer.getvalue()] * 3 + [zipped({"a.npy": buffer.getvalue()})]
    while True:
        yield mutate(rng.choice(seeds), rng), read_table


def alignments(rng):
    seeds = [
        b">a/3-8 first\nACDE\nF-\n>b\nAC-EFX\n>c\nWC.EFG\n",
        b">ss_pred\nHHH\n>a/1-4\nAcGU\n>b\nA-U\n>c\nggAGU\n",
        b"# STOCKHOLM 1.0\n#=GF ID x\na/1-5 AC.D\nb  A-cD\n#=GC RF xx.x\n\n"
        b"a/1-5 EF\nb  E-\n#=GC RF xx\n//\n",
    ]
    while True:
        options = {
            "focus": rng.choice([None, "a"]),
            "handle_unknown": rng.choice(["missing", "drop"]),
        }
        yield (
            mutate(rng.choice(seeds), rng),
            lambda path, it=options: gf.io.read_alignment(path, verbose=False, **it).weights,
        )


def adabmdca(rng):
    seed = b"J 0 1 A C 0.5\nJ 1 2 - G -1e-3\nJ 2 0 T T 2\nh 0 A 1\nh 1 - -2.5\nh 2 C 0\n"
    while True:
        yield mutate(seed, rng), lambda path: gf.io.read_adabmdca(path).fields_


def uai(rng):
    seeds = [
        b"MARKOV\n3\n2 2 3\n3\n1 0\n2 0 1\n2 2 1\n\n2\n.4 .6\n4\n1 0\n2 3\n6\n1 2 3\n4 5e2 0\n",
        b"BAYES\n2\n2 1\n2\n1 0\n2 0 1\n2 0.5 0.5\n2 1 1\n",
    ]

    def with_evidence(path):
        assert not np.isnan(gf.io.read_uai("model.uai", path).log_partition().value)

    Path("model.uai").write_bytes(seeds[0])
    while True:
        yield mutate(rng.choice(seeds), rng), lambda path: use(gf.io.read_uai(path))
        yield mutate(rng.choice([b"2 0 1 2 0\n", b"1\n1 1 0\n"]), rng), with_evidence


def use(model):
    if isinstance(model, gf.CRF):
        X = np.ones((2, min(model.n_features_in_, 9)))
        model.predict([X] if isinstance(model.graph, str) else X)
    elif len(model.parameters_) < 1000 and model.n_features_in_ < 10:
        assert not np.isnan(model.score_samples(model.sample(2))).any()
    assert len(model.history_) == model.n_iter_


def models(rng):
    frame = pd.DataFrame({"a": pd.Categorical(["x", "y"]), "b": pd.to_datetime(["2020", "2021"])})
    fitted = [
        gf.MRF(learner=frugal("pcd"), max_iter=2, random_state=0).fit(frame),
        gf.Potts(max_iter=0, random_state=0).fit(gf.io.Alignment.from_sequences(["AC", "GT"])),
        gf.CRF(max_iter=2, random_state=0).fit(np.eye(12, 2), ROWS),
        gf.CRF("chain", max_iter=0, random_state=0).fit([np.eye(5, 2)], [[0, 1, 1, 0, 1]]),
        *(example(kind, random_state=0)[0] for kind in KINDS),
    ]
    seeds = [written(model.save) for model in fitted]
    while True:
        yield mutate_container(rng.choice(seeds), rng), lambda path: use(gf.load(path))


def checkpoints(rng):
    runs = [(gf.CRF(learner=frugal("psmc", 4)), np.eye(3, 2), ROWS[:3, :2])]
    runs += [(gf.RBM(2, learner=frugal(name, 4)), ROWS) for name in gf.learners.NAMES]
    runs += [(gf.Ising(learner=frugal("psmc", 4)), with_gaps(ROWS))]
    seeds = []
    for model, *data in runs:

        def fit(path, model=model, data=data, stop=None):
            model.set_params(max_iter=4, checkpoint=path).fit(*data, callback=stop)
            assert np.isfinite(model.parameters_).all()

        Path("seed").unlink(missing_ok=True)
        seeds.append((written(lambda path: fit(path, stop=lambda it: it.n_iter_ == 2)), fit))
    while True:
        seed, fit = rng.choice(seeds)
        yield mutate_container(seed, rng), fit


def mutate_container(data, rng):
    """Mostly with a right checksum, or the damage would never get past it."""
    if rng.random() < 0.1:
        return mutate(data, rng)
    texts, tensors = unseal(data)
    name = rng.choice(
        [*texts, *tensors, *["structure", "description"] * 3 * ("structure" in texts)]
    )
    if name in tensors:
        dtype, content = tensors[name]
        at = rng.randrange(len(content) + 1)
        news = [
            content[at : at + 1] * 9,
            rng.randbytes(1),
            np.float64(rng.choice(FLOATS)).tobytes(),
        ]
        new = rng.choice(news)
        tensors[name] = dtype, content[:at] + new + content[at + rng.choice([len(new)] * 3 + [9]) :]
    elif texts[name].startswith("{"):
        texts[name] = json.dumps(mutate_json(json.loads(texts[name]), rng))
    else:
        texts[name] = mutate(texts[name].encode(), rng).decode(errors="replace")
    return seal(texts, tensors)


def unseal(data):
    end = 8 + int.from_bytes(data[:8], "little")
    header = dict(sorted(json.loads(data[8:end]).items()))
    texts = dict(sorted(header.pop("__metadata__").items()))
    del texts["checksum"]
    return texts, {
        name: (it["dtype"], data[end:][slice(*it["data_offsets"])]) for name, it in header.items()
    }


def seal(texts, tensors):
    header, body, parts = {}, b"", [(name, text.encode()) for name, text in texts.items()]
    for name, (dtype, content) in tensors.items():
        length = len(content) // (size := 8 if dtype == "F64" else 1)
        offsets = [len(body), len(body) + length * size]
        header[name] = {"dtype": dtype, "shape": [length], "data_offsets": offsets}
        parts.append((name, content[: length * size]))
        body += parts[-1][1]
    checksum = digest(piece for name, content in parts for piece in (name.encode(), content))
    text = json.dumps(header | {"__metadata__": texts | {"checksum": f"{checksum:016x}"}}).encode()
    return len(text).to_bytes(8, "little") + text + body


def digest(pieces):
    """The crate's `Key::named`, over each piece in turn."""
    key, golden, mask = 0, 0x9E3779B97F4A7C15, 2**64 - 1

    def mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & mask
        x = (x ^ x >> 27) * 0x94D049BB133111EB & mask
        return x ^ x >> 31

    for piece in pieces:
        key = mix(mix(key + golden & mask) ^ len(piece))
        for at in range(0, len(piece), 8):
            key = mix(key ^ int.from_bytes(piece[at : at + 8], "little")) + golden & mask
    return key


def fuzz(target, seed):
    """The numbers of cases and of those accepted, and one example of each kind of fault."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    path, deadline, faults, n_accepted = Path("case"), time.monotonic() + SECONDS, {}, 0
    for n_cases, (content, read) in enumerate(target(random.Random(seed))):
        if n_cases >= 100 and time.monotonic() > deadline:
            return n_cases, n_accepted, list(faults.values())
        path.write_bytes(content)  # After an abort, this is the file that caused it.
        fault = None
        signal.setitimer(signal.ITIMER_PROF, 5)
        try:
            read(path)
            n_accepted += 1
        except (ValueError, FloatingPointError):
            pass
        except BaseException as error:  # A panic is no `Exception`.
            if not (isinstance(error, MemoryError) and "limit" in str(error)):
                place = traceback.extract_tb(error.__traceback__)[-1]
                fault = f"{error!r:.200} at {Path(place.filename).name}:{place.lineno}"
        if not signal.setitimer(signal.ITIMER_PROF, 0)[0]:
            fault = "over five seconds"
        if fault and (kind := re.sub(r"\d+|'.*?'", "", fault)) not in faults:
            faults[kind] = f"{fault}: {(kept := Path(f'fault{n_cases}').resolve())}"
            kept.write_bytes(content)


@linux_only
@pytest.mark.parametrize(
    "target", [tables, workbooks, arrays, alignments, adabmdca, uai, models, checkpoints]
)
def test_damaged_files(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seed = int(time.time()) if SECONDS else 0
    n_cases, n_accepted, faults = capped(lambda: fuzz(target, seed), seconds=SECONDS + 60)
    print(f"{target.__name__}, seed {seed}: {n_cases} cases, {n_accepted} accepted")
    assert not faults, "\n".join(faults)
    assert 0 < n_accepted < n_cases
