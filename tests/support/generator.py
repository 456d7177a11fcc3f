"""Random C and C++ programs that count their own calls and edges.

Usage: generator.py SEED   prints that seed's program, with its compiler in the first line
"""

import platform
import random
import sys

COMPILERS = [("gcc", "c"), ("clang-22", "c"), ("g++", "c++"), ("clang++-22", "c++")]
LEVELS = ["-O0", "-O1", "-O2", "-O2", "-O3", "-Os"]
PROTECTION = "-mbranch-protection=standard" if platform.machine() == "aarch64" else "-fcf-protection"
# The arm64 guest's GCC 12 knows C23 only by its draft name.
STANDARDS = {"c": "-std=gnu2x" if platform.machine() == "aarch64" else "-std=gnu23", "c++": "-std=gnu++23"}
EXTRAS = [PROTECTION, "-fstack-protector-all", "-fno-omit-frame-pointer", "-no-pie", "-fno-plt"]

# Only `fuel` ends the recursion, and `trail` makes the output depend on every step.
PRELUDE = """#include "fixture.h"
static long fuel;
static unsigned long trail;
#define MIX(value) (trail = trail * 6364136223846793005UL + 1 + (unsigned long)(value))
#define PICK(ways) ((MIX(0) >> 33) % (ways))
"""

# A C program throws by longjmp, to the innermost of the functions that catch.
LANGUAGES = {
    "c": """#include <setjmp.h>
static jmp_buf *catcher;
#define THROW() longjmp(*catcher, 1)
#define TRY(body, handler) \\
    jmp_buf here, *volatile outer = catcher; catcher = &here; \\
    if (!setjmp(here)) { body; catcher = outer; } else { catcher = outer; handler; }
#define GUARD()
""",
    "c++": """#define THROW() throw 1
#define TRY(body, handler) try { body; } catch (int) { handler; }
TRACED void destroyed(long x) { COUNT(); MIX(x); }
struct Guard { long x; __attribute__((always_inline)) ~Guard() { destroyed(x); } };
#define GUARD() COUNT_EDGE(destroyed); Guard guard{x}
""",
}

# No counter of their own, so that they can be a few instructions long, or begin with their loop.
LEAVES = [
    "return fixture_opaque(x) + {n};",
    "return fixture_opaque(x) % 2 ? x / {n} : x + {n};",
    "do x = fixture_opaque(x) / 2; while (x > {n}); return x;",
    "switch (fixture_opaque(x) % 6) {{ case 0: return x * {n}; case 1: return x >> 1; case 2: return x ^ {n};"
    " case 3: return x / 3; case 4: return x + 9; default: return 0; }}",
]


class Program:
    def __init__(self, seed):
        self._random = chance = random.Random(seed)
        compiler, self._language = COMPILERS[seed % len(COMPILERS)]
        extras = [flag for flag in EXTRAS if chance.random() < 0.3]
        self.command = [compiler, "-x", self._language, STANDARDS[self._language], chance.choice(LEVELS), *extras]
        self._functions = [f"f{i}" for i in range(chance.randint(4, 14))]
        self._leaves = [f"leaf{i}" for i in range(chance.randint(1, 5))]
        self.source = "\n".join([
            f"/* {' '.join(self.command)} */", PRELUDE, LANGUAGES[self._language],
            *(f"TRACED long {name}(long x);" for name in self._functions + self._leaves),
            *map(self._leaf, self._leaves), *map(self._function, self._functions), self._main(), ""])

    def _leaf(self, name):
        body = self._random.choice(LEAVES).format(n=self._random.randint(2, 99))
        return f"TRACED long {name}(long x) {{ {body} }}"

    def _callee(self, but=None):
        return self._random.choice([name for name in self._functions + self._leaves if name != but])

    def _call(self):
        return f"{{ long y = CALL({self._callee()}, (long)PICK(1000)); NO_TAIL_CALL(); MIX(y); }}"

    def _pointer(self, but=None):
        first, second = (f"(COUNT_EDGE({name}), {name})" for name in (self._callee(but), self._callee(but)))
        return f"long (*volatile pointer)(long) = PICK(2) ? {first} : {second};"

    def _statement(self, name, depth):
        def block():
            return self._block(name, depth + 1)

        ways = self._random.randint(2, 7)
        # A function's tail call to itself would be compiled as a loop, which is no call.
        simple = [
            self._call,
            self._call,
            lambda: f"MIX(x + {ways});",
            lambda: f"{{ {self._pointer()} long y = pointer(x); NO_TAIL_CALL(); MIX(y); }}",
            lambda: f"if (!PICK({ways})) return CALL({self._callee(name)}, x + 1);",
            lambda: f"if (!PICK({ways})) {{ {self._pointer(name)} return pointer(x); }}",
            lambda: f"if (!PICK({ways})) return x;",
            lambda: f"if (!PICK({ways * 6})) THROW();",
        ]
        nested = [
            lambda: f"for (long i = PICK({ways}); i > 0; i--) {block()}",
            lambda: f"if (PICK(2)) {block()} else {block()}",
            lambda: f"if (__builtin_expect(!PICK({ways}), 0)) {block()}",
            lambda: f"switch (PICK({ways})) {{ " + " ".join(
                f"case {i}: {block()} {self._random.choice(['break;', 'break;', ''])}" for i in range(ways)) + " }",
        ]
        return self._random.choice(simple + (nested if depth < 2 else []))()

    def _block(self, name, depth):
        return "{ " + " ".join(self._statement(name, depth) for _ in range(self._random.randint(1, 3))) + " }"

    def _function(self, name):
        kind = self._random.choice(["plain", "plain", "guards", "catches"])
        if kind == "catches":
            body = f"TRY({self._call()}, {self._random.choice([self._call(), 'if (PICK(2)) THROW()'])})"
        else:
            body = ("GUARD(); " if kind == "guards" else "") + self._block(name, 0) + self._block(name, 0)
        return (f"TRACED long {name}(long x)\n{{\n    COUNT();\n    if (--fuel < 0) return x;\n"
                f"    {body}\n    return x + 1;\n}}")

    def _main(self):
        rounds = "\n".join(f"TRACED void round{i}(void) {{ fuel = 60; TRY(MIX(CALL({name}, 1)), MIX(2)) }}"
                           for i, name in enumerate(self._functions))
        calls = " ".join(f"CALL(round{i});" for i in range(len(self._functions)))
        return (f"{rounds}\nint main(void)\n{{\n    fixture_gate();\n"
                f"    for (int i = 0; i < 3; i++) {{ {calls} }}\n"
                '    printf("trail %lu\\n", trail);\n    fixture_print_counts();\n    return 0;\n}')


if __name__ == "__main__":
    print(Program(int(sys.argv[1])).source)
