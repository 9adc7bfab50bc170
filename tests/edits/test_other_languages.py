"""A file that parsed must still parse, and a grammar's own gaps refuse nothing."""

import difflib

import pytest

from hunklab.edits import judge
from hunklab.edits.syntax import syntax_fault

BODY = "{\n    return 1;\n}\n"
SOURCES = {
    "a.c": "int one(void) " + BODY,
    "a.h": "static int one(void) " + BODY,
    "a.cpp": "template <class T> T one() " + BODY,
    "a.go": "package a\n\nfunc one() int " + BODY,
    "A.java": "class A {\nint one() " + BODY + "}\n",
    "a.js": "function one() " + BODY,
    "a.php": "<?php\nfunction one() " + BODY,
    "a.rb": "def one\n    return 1;\nend\n",
    "a.rs": "fn one() -> u8 " + BODY,
    "a.ts": "function one(): number " + BODY,
    "a.tsx": "function one(): number " + BODY,
}


@pytest.mark.parametrize("path", SOURCES)
@pytest.mark.parametrize(
    ("line", "sound"), [("return 2;", True), ("return 1 + );", False), ("{ f(1);", False)]
)
def test_an_edit_lands_only_if_the_file_still_parses(tree, path, line, sound):
    before = SOURCES[path]
    lines = (text.splitlines(True) for text in (before, before.replace("return 1;", line)))
    reply = "".join(difflib.unified_diff(*lines, f"a/{path}", f"b/{path}"))
    for verdict in judge(reply, tree({path: before}), "udiff"):
        assert (bool(verdict.patch), verdict.reason or None) == (sound, None if sound else "syntax_error")


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.jsx", "let a = <p/>;\n", 'let a = <p class="x"/>;\n'),
        ("a.js", "let a;\n", "import type { A } from 'a';\nlet a: A;\n"),
        ("a.js", "", "declare function f(): %checks;\n"),
        ("a.c", "void f() {\n}\n", "void f() {\n    g(va_arg(list, char *));\n}\n"),
        ("a.c", "void f() {\n}\n", 'void f() {\n    TEST("it") { g(); }\n}\n'),
        ("a.c", "int f() {\n}\n", "#if A\nint f() {\n#else\nint f(int a) {\n#endif\n}\n"),
        ("a.h", "int f();\n", '#ifdef CPP\nextern "C" {\n#endif\nint f();\n#ifdef CPP\n}\n#endif\n'),
        ("a.h", "int f();\n", "int f(int new, int class);\n"),
        ("a.go", "package a\nfunc f( {\n", "package a\nfunc g( {\n"),
        ("a.rs", 'fn f() {}\n', '\ufefffn f() { g("é\udcff}"); }\r\n'),
        pytest.param("a.go", "package a\n", "package a\n" + "/* " * 200_000, id="quadratic for the lexer"),
        pytest.param("A.java", "", "a<" * 200_000, id="quadratic for the parser"),
        ("notes.txt", "{}\n", "{\n"),
    ],
)  # fmt: skip
def test_what_a_grammar_cannot_read_is_no_fault(path, before, after):
    assert syntax_fault(path, before, after) == ""


@pytest.mark.parametrize(
    ("path", "before", "after", "words"),
    [
        ("a.c", "int a = 1;\nint b;\n", "int a = 1\nint b;\n", "';' is missing (line 1)"),
        ("a.c", "A B C f() {\n g();\n}\n", "A B C f() {\n g();\n", "its brackets do not pair"),
        ("a.go", "", "package a\nfunc f() {\n", "no longer valid Go"),
        ("a.rb", "def f\n  1\nend\n", "def f\n  if a\n  1\nend\n", "no longer valid Ruby"),
        ("a.rb", "def f\n  1\nend\n", "def f\n  2\n  end\nend\n", "(line 4)"),
        ("a.js", "a = {\n  b: 1\n};\n", "a = {\n  b: 1\n  c: 2\n};\n", "no longer valid JavaScript"),
        ("a.js", "switch (a) {\ncase 1:\n  b();\n}\n", "switch (a) {\n  b();\n}\n", "JavaScript"),
    ],
    ids=["semicolon", "among macros", "new file", "lost end", "spare end", "comma", "lost line"],
)  # fmt: skip
def test_the_fault_is_named(path, before, after, words):
    assert words in syntax_fault(path, before, after)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.c", "struct { int :3; } s;"),
        ("a.cpp", "x = p->*q;"),
        ("a.go", "p := new(x + 1)"),
        ("A.java", "if (o instanceof a.Point(int c)) {}"),
        ("a.js", "x = <p>\nTerms & Conditions\n</p>;"),
        ("a.php", "(void) g();"),
        ("a.rb", 'def g() = puts "a"'),
        ("a.rs", 'try!(g(")"));'),
        ("a.ts", "interface F {\n<T>(a: T): T\n<U>(b: U): U\n}"),
        ("a.ts", 'let v: import("a").B[];'),
    ],
)
def test_sound_code_that_its_grammar_lacks_lands_in_a_file_that_parsed(path, line):
    assert syntax_fault(path, SOURCES[path], SOURCES[path].replace("return", f"{line}\nreturn")) == ""


@pytest.mark.parametrize("path", SOURCES)
@pytest.mark.parametrize("line", ["=======", "<<<<<<< SEARCH", "@@ -1,2 +1,2 @@", 'g("a b);'])
def test_a_line_that_is_no_code_is_refused(path, line):
    assert syntax_fault(path, SOURCES[path], SOURCES[path].replace("1;\n", f"1;\n{line}\n"))
