"""Random fields and copybooks, and records for them: valid, spoilt or cut short."""

import decimal

from extracts import Bare, ebcdic

decimal.getcontext().prec = 80


class Text:
    def __init__(self, rng):
        self.size = rng.choice([rng.randint(1, 8)] * 4 + [rng.randint(9, 40), rng.randint(62, 66),
                                                          rng.randint(65, 200)])
        self.clause = f"PIC X({self.size})"

    def draw(self, rng):
        letters = rng.choice(["AB 19"] * 6 + ['ABé" \\', "A \0\n\x85é\x1F", "\0"])
        text = "".join(rng.choices(letters, k=rng.choice([self.size, rng.randint(0, self.size)])))
        return ebcdic(text.ljust(self.size)), text.rstrip(" ")


class PlainText:
    """Any printable ASCII that needs no escape, and very rarely something that does."""
    LETTERS = [chr(code) for code in range(32, 127) if chr(code) not in '"\\']

    def __init__(self, rng):
        self.size = rng.choice([rng.randint(1, 12)] * 4 + [rng.randint(13, 64)])
        self.clause = f"PIC X({self.size})"

    def draw(self, rng):
        letters = self.LETTERS if rng.random() < 0.995 else 'Aé"'
        text = "".join(rng.choices(letters, k=rng.randint(0, self.size)))
        return ebcdic(text.ljust(self.size)), text.rstrip(" ")


class MixedText:
    """In code page 939. A few values end inside a character, and so are invalid."""
    SINGLES = {"A": "C1", " ": "40", '"': "7F"}
    PAIRS = {"日": "4562", "本": "4566", "\u3000": "4040", "α": "4141"}

    def __init__(self, rng):
        self.size = rng.choice([rng.randint(2, 20)] * 3 + [rng.randint(21, 70)])
        self.clause = f"PIC X({self.size})"

    def draw(self, rng):
        if rng.random() < 0.02:
            return bytes.fromhex("C1" * (self.size - 2) + "0E45"), None
        data, text = b"", ""
        for _ in range(rng.randint(0, 5)):
            codes, form = rng.choice([(self.SINGLES, "{}"), (self.PAIRS, "0E{}0F")])
            letters = rng.choices(list(codes), k=rng.randint(1, self.size // 2))
            run = bytes.fromhex(form.format("".join(codes[letter] for letter in letters)))
            if len(data + run) <= self.size:
                data, text = data + run, text + "".join(letters)
        return data.ljust(self.size, b"\x40"), text.rstrip(" ")


class Number:
    def __init__(self, rng):
        self.usage = rng.choice(["", "COMP-3", "COMP"])
        self.digits = rng.randint(1, rng.choice([4, 9, 18, 18 if self.usage == "COMP" else 31]))
        self.signed = rng.random() < 0.6
        zeros = rng.randint(1, 3) if self.digits < 15 else 0
        self.scale = rng.choice([0, 0, rng.randint(0, self.digits), self.digits + zeros, -zeros])
        self.sign = ""
        if self.signed and not self.usage:
            self.sign = rng.choice(["TRAILING", "LEADING", "TRAILING SEPARATE", "LEADING SEPARATE"])
        self.size = {"": self.digits + ("SEPARATE" in self.sign), "COMP-3": self.digits // 2 + 1,
                     "COMP": 2 if self.digits < 5 else 4 if self.digits < 10 else 8}[self.usage]
        self.held = {"": self.digits, "COMP-3": 2 * self.size - 1,
                     "COMP": len(str(256 ** self.size >> self.signed))}[self.usage]
        self.clause = f"PIC {self.picture()} {self.usage} {self.sign and 'SIGN ' + self.sign}"

    def picture(self):
        parts = [("9", self.digits - max(self.scale, 0)), ("P", -self.scale),
                 ("V", int(self.scale > 0)),
                 ("P", self.scale - self.digits), ("9", min(self.scale, self.digits))]
        return "S" * self.signed + "".join(c if n == 1 else f"{c}({n})" for c, n in parts if n > 0)

    def encode(self, magnitude, negative, rng):
        sign = "F" if not self.signed else rng.choice("BD" if negative else "ACEF")
        if self.usage == "COMP":
            value = -magnitude if negative else magnitude
            return value.to_bytes(self.size, "big", signed=self.signed)
        if self.usage == "COMP-3":
            return bytes.fromhex(f"{magnitude:0{self.held}}{sign}")
        digits = ["F" + digit for digit in f"{magnitude:0{self.held}}"]
        at = 0 if "LEADING" in self.sign else -1
        if "SEPARATE" in self.sign:
            digits.insert(0 if at == 0 else len(digits), "60" if negative else "4E")
        else:
            digits[at] = sign + digits[at][1]
        return bytes.fromhex("".join(digits))

    def draw(self, rng):
        limit = 256 ** self.size >> self.signed if self.usage == "COMP" else 10 ** self.held
        power = min(10 ** rng.randint(0, self.held), limit)
        magnitude = rng.choice([rng.randrange(power), rng.randrange(power), power - 1,
                                power % limit])
        negative = self.signed and rng.random() < 0.5
        value = decimal.Decimal(-magnitude if negative else magnitude).scaleb(-self.scale)
        kind = str if self.held - min(self.scale, 0) > 15 else Bare
        return self.encode(magnitude, negative, rng), kind(f"{value:f}")


class Other:
    def __init__(self, rng):
        self.clause, self.size = rng.choice([
            ("COMP-1", 4), ("COMP-2", 8), ("POINTER", 4), ("PIC N(3)", 6), ("PIC N(40)", 80),
            ("PIC G(2) DISPLAY-1", 4), ("PIC G(21) DISPLAY-1", 42), ("PIC 99 BLANK WHEN ZERO", 2)])

    def draw(self, rng):
        pairs = rng.choice([["4562", "4566", "4040"], ["0041", "00E9", "0020", "4562"],
                            ["0022", "0041"]])
        return bytes.fromhex("".join(rng.choices(pairs, k=self.size // 2))), None


def spoil(data, rng):
    at = rng.randrange(len(data))
    shifted = b"\x0E" + b"\x45\x62" * rng.randint(0, 40) + b"\x0F"
    return rng.choice([data[:at] + rng.randbytes(1) + data[at + 1:], b"\x40" * at + data[at:],
                       b"\x40" * len(data), bytes(len(data)), rng.randbytes(len(data)),
                       (data[:at] + shifted + data)[:len(data)]])


class Layout:
    """Random entries. An item is its size with tables full, and a function that draws its bytes."""

    def __init__(self, rng):
        self.rng = rng
        self.entries = ["05 COUNT-NO PIC 9"]
        self.items = [self.item(5, may_vary=True) for _ in range(rng.randint(1, 12))]

    def item(self, level, may_vary, clauses=""):
        rng, name, first = self.rng, f"F{len(self.entries)}", len(self.entries)
        kind = rng.random() if level < 8 and not clauses else 1
        if kind < 0.15:
            times, varies = rng.randint(4, 9), may_vary and rng.random() < 0.5
            size, draw = self.item(level, may_vary, f"OCCURS 0 TO {times} DEPENDING ON COUNT-NO"
                                   if varies else f"OCCURS {times}")
            return size * times, lambda n, dirt: b"".join(
                draw(n, dirt) for _ in range(n if varies else times))
        if kind < 0.3:
            views = [self.item(level, False, " ")]
            name = self.entries[first].split()[1]
            if name != "FILLER":
                views += [self.item(level, False, f"REDEFINES {name}")
                          for _ in range(rng.randint(1, 2))]
            size = max(size for size, _ in views)
            return size, lambda n, dirt: rng.choice(views)[1](n, dirt).ljust(size, b"\x40")
        name = "FILLER" if rng.random() < 0.1 else name
        if level < 8 and rng.random() < 0.3:
            self.entries.append(f"{level:02} {name} {clauses}".strip())
            members = [self.item(level + 1, may_vary) for _ in range(rng.randint(1, 4))]
            return (sum(size for size, _ in members),
                    lambda n, dirt: b"".join(draw(n, dirt) for _, draw in members))
        field = rng.choice([Text] * 4 + [Number] * 5 + [Other])(rng)
        self.entries.append(f"{level:02} {name} {field.clause} {clauses}".strip())
        return field.size, lambda n, dirt: (
            spoil(field.draw(rng)[0], rng) if rng.random() < dirt else field.draw(rng)[0])

    def rules(self):
        """For a script: some fields hidden, and some views chosen by the count."""
        named = [(entry.split()[1], entry) for entry in self.entries[1:] if "FILLER" not in entry]
        rules = [f"REDEFINE {name} WHEN COUNT-NO = 1, 2;"
                 for name, entry in named if "REDEFINES" in entry]
        rules += [self.rng.choice(["DROP %s;", "MASK %s;", "MASK %s KEEP 3;"]) % name
                  for name, entry in named if " PIC " in entry]
        share = self.rng.choice([0, 0.2])
        return " ".join(rule for rule in rules if self.rng.random() < share)

    def record(self):
        rng, count, dirt = self.rng, self.rng.randint(0, 4), self.rng.choice([0, 0.02, 0.3])
        data = ebcdic(str(count) if rng.random() < 0.95 else "X")
        data = (data + b"".join(draw(count, dirt) for _, draw in self.items))[:30000]
        return data[:rng.randint(1, len(data))] if rng.random() < 0.3 else data
