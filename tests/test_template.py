"""The interpreter of chat templates, against jinja2."""

import datetime
import random
import threading

import pytest

import satu
from satu import Status
from templates import agree, both

# Python's remarks on the code that jinja2 generates.
pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore:invalid escape sequence")

VARIABLES = {
    "messages": [
        {"role": "system", "content": " Be brief.\n"},
        {"role": "user", "content": "Héllo, 世界 😀"},
        {"role": "assistant", "content": "<think>hm</think>Hi", "calls": [{"name": "f", "arguments": {"x": 1.0}}]},
    ],
    "s": " aß, B\tλΣ\n",
    "w": "one two,three",
    "n": 7,
    "x": 2.5,
    "xs": [3, 1, 2],
    "words": ["b", "A", "a", "c"],
    "d": {"b": 1, "a": [None, True], "items": "it's", "pop": 0},
    "numbers": [1, 1.0, -0.0, 1e16, 1e15, 1e-5, 0.0001, 0.1, 5e-324, 1.5e300, 2**53 + 1, -(2**63), 10**30],
    "odd": "a\0b\x7f\x85\u2028\xad'\"\\\U0001f600",
}

# One template on each line.
RENDERED = r"""
{{ numbers }} {{ numbers|tojson }} {{ [odd] }} {{ odd|tojson }} {{ odd|tojson(ensure_ascii=true) }} {{ odd|length }}
{{ tools }} {{ documents is none }} {{ missing }}|{{ missing|length }} {{ missing is iterable }} {{ [missing] }}
{{ d|tojson(indent=2) }} {{ d|tojson(separators=(',', ':'), sort_keys=true) }} {{ {1: [], none: {} }|tojson(indent='\t') }}
{{ d.items is callable }} {{ d['items'] }} {{ d.pop is defined }} {{ d['pop'] }} {{ d['keys'] is defined }} {{ d.a.1 }}
{{ 'a' "b" '\x41\u00e9\101\q\n' }} {{ 1_000 }} {{ 0x1F }} {{ 1e3 }} {{ 1.5E-3 }} {{ (1,) }} {{ () }} {{ 1, 2 }}
{{ -7 // 2 }} {{ -7 % 3 }} {{ 7 / 2 }} {{ 2 ** 3 ** 2 }} {{ -n ** 2 }} {{ 1 < n < 5 }} {{ 1 ~ 2 * 3 }} {{ -n|abs }}
{{ '<'|safe + '<&"' }} {{ "'" + '<'|safe }} {{ '<'|safe ~ '<' }} {{ '<'|e|e }}
{{ '%s=%05.1f %-4d|%x %r %%' % ('a', x, n, 255, 'b') }} {{ '%(a)s'|format(a=1) }} {{ '%s' % xs }}
{{ '{} {}'.format(1, d) }} {{ '{1}{0!r} {k:*^7} {{}} {2:+.2f} {3:03d}'.format('a', 'b', x, n, k='é') }}
{% set a = 1 %}{% for i in xs %}{{ a }}{% set a = a + i %}{{ a }}{% endfor %}{{ a }}{{ i }}
{% set ns = namespace(a=1, b='') %}{% for i in xs %}{% set ns.a = ns.a * i %}{% endfor %}{{ ns.a }} {{ ns }}
{% set a = w + '1' + '2' %}{% set b = a + 'b' %}{% set c = a + 'c' %}{{ a }}{{ b }}{{ c }}{{ b[:-1] + 'd' }}{{ b }}
{% set a = xs + [4] + [5] %}{% set b = a + [6] %}{% set c = a + [7] %}{{ a }}{{ b }}{{ c }}{{ xs }}
{% for i in xs %}{{ loop.index }}{{ loop.revindex0 }}{{ loop.previtem }}{{ loop.nextitem }}{{ loop.cycle('a', 'b') }}{% endfor %}
{% for i in [1, 1, 2] if i %}{{ loop.changed(i) }}{{ loop.last }}{{ loop.length }}{% endfor %}
{% set ns = namespace(go=true) %}{% for i in xs if ns.go %}{{ i }}{% set ns.go = i != 1 %}{% endfor %}
{% for i in range(9) %}{% if i is odd %}{% continue %}{% elif i > 4 %}{% break %}{% endif %}{{ i }}{% endfor %}
{% for i in [] %}a{% else %}b{% endfor %}{% for i in xs %}{% break %}{% else %}c{% endfor %}
{% for k, (a, b) in {'k': 'xy'}.items() %}{{ k }}{{ b }}{{ a }}{% endfor %}{% set p, q = 1, 2 %}{{ q }}{{ p }}
{% for v in [1, [2, [3]], 4] recursive %}{{ loop(v) if v is iterable else v ~ ':' ~ loop.depth }} {% endfor %}
{% macro f(a, b=a + 1) %}{{ a }}{{ b }}{{ varargs }}{{ kwargs }}{% endmacro %}{{ f(1) }}{{ f(1, 2, 3, c=4) }}{{ f(*xs, **{'z': 1}) }}
{% macro f(k) %}{{ k }}{{ f(k - 1) if k }}{{ late }}{% endmacro %}{% set late = '.' %}{{ f(40)|trim }}
{% macro f() %}{{ i }}{% endmacro %}{% for i in xs %}[{{ f() }}]{% endfor %}
{% macro f(t) %}<{{ caller(t) }}>{% endmacro %}{% for i in xs %}{% call(v) f('a') %}{{ v }}{{ i }}{% endcall %}{% endfor %}
{% set t | upper | trim %} a{{ n }} {% set n = 1 %}{% endset %}{{ t }}{{ n }}{% filter replace('a', 'b') %}aa{% endfilter %}
{% with a = 1, n = n + 1 %}{{ a }}{{ n }}{% endwith %}{{ a }}{% generation %}{% set n = 2 %}{{ n }}{% endgeneration %}{{ n }}
{{ messages|selectattr('role', 'in', ['user', 'system'])|map(attribute='content')|map('trim')|join('|') }}
{{ messages|rejectattr('calls')|list|length }} {{ messages|map(attribute='calls.0.name', default='-')|list }}
{% set g = xs|select('gt', 1) %}{{ g|first }}{{ g|list }}{{ g|list }}{{ 'true' if []|select }}
{{ messages|sort(attribute='role,content', reverse=true)|join(attribute='role') }} {{ d|dictsort }} {{ xs|batch(2, 0)|list }}
{{ dict(d, c=1) }} {{ dict([(1, 2)]) }} {{ range(5, 0, -2)|list }} {{ range(2, 4)|list }} {{ 'a b c d e f'|truncate(6, leeway=0) }}
{{ 2.675|round(2) }} {{ 2.5|round }} {{ 2.1|round(0, 'ceil') }} {{ '0x1f'|int(base=16) }} {{ ' 4.7'|int }} {{ 'x'|float(1) }}
{% if false %}{{ 1|unknown }}{% include 'other' %}{% endif %}{% raw %}{{ a }}{% endraw %}{# note #}
""".strip().splitlines()  # noqa: E501


@pytest.mark.parametrize("source", RENDERED, ids=range(len(RENDERED)))
def test_renders_as_jinja(source):
    ours, theirs = both(source, VARIABLES)
    assert isinstance(theirs, str)
    assert ours == theirs


ATOMS = """s w n x xs words d missing none true false 0 1 2 -1 -3 0.5 '' 'a' ',' '12' 'é' [] (1,2) messages[1].content
    messages[-1] 'role'"""
FORMS = """
    @+@; @-@; @*@; @/@; @//@; @%@; @~@; @==@; @!=@; @<@; @>=@; @ in @; @ not in @; @ and @; @ or @; not @; -@;
    @ if @ else @; @ if @; [@,@]; {'k':@}; @[@]; @[@:]; @[:@]; @[@:@:@]; @[::-1]; @.a; @.role; @|length; @|list;
    @|first; @|last; @|string; @|trim; @|trim(@); @|upper; @|lower; @|title; @|capitalize; @|int; @|float; @|abs;
    @|round; @|tojson; @|tojson(indent=1); @|default(@); @|default(@,true); @|join(@); @|sort; @|unique|list; @|min;
    @|max; @|sum; @|reverse|list; @|replace(@,@); @|indent(2,@,@); @|center(9); @|items|list; @|dictsort;
    @|select|list; @|reject('eq',@)|list; @|map('string')|list; @|selectattr('role')|list; @ is string; @ is number;
    @ is sequence; @ is iterable; @ is mapping; @ is defined; @ is none; @ is true; @ is odd; @ is lower;
    @ is divisibleby(@); @.strip(); @.lstrip(@); @.rstrip(@); @.split(); @.split(@); @.split(@,1); @.rsplit(@,1);
    @.splitlines(); @.startswith(@); @.endswith(@); @.find(@); @.rfind(@); @.count(@); @.index(@); @.replace(@,@,2);
    @.join(@); @.partition(@); @.rpartition(@); @.title(); @.isdigit(); @.isalpha(); @.zfill(@); @.removeprefix(@);
    @.get(@); @.get(@,@); @.keys()|list; @.values()|list; '{}:{}'.format(@,@)
"""
FORMS = [form.strip() for form in FORMS.split(";")]


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        atom = rng.choice(ATOMS.split())
        return f"({atom})" if atom[0] in "-012" else atom
    first, *rest = rng.choice(FORMS).split("@")
    return "(" + first + "".join(random_expression(rng, depth - 1) + part for part in rest) + ")"


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions(seed):
    rng = random.Random(seed)
    wrong, rendered = [], 0
    for _ in range(600):
        # The variable keeps jinja2 from folding constants.
        source = "{{ [" + random_expression(rng, rng.choice([1, 2, 2, 3])) + ", n] }}"
        ours, theirs = both(source, VARIABLES)
        rendered += isinstance(ours, str)
        wrong += [] if agree(ours, theirs) else [(source, ours, theirs)]
    assert not wrong, "\n".join(map(repr, wrong[:20]))
    assert rendered > 200


def test_random_white_space_control():
    rng = random.Random(0)

    def text():
        return "".join(
            rng.choices([" ", "\n", "\t", "\r\n", "a", "\u3000", "\r"], [4, 4, 1, 1, 2, 1, 1], k=rng.randrange(4))
        )

    def tag(inside, ends="%%"):
        left, right = (
            rng.choice(["", "", "-", "+"]),
            rng.choice(["", "", "-", "+"][: 3 if inside in ("n", "raw") else 4]),
        )
        return f"{{{ends[0]}{left} {inside} {right}{ends[1]}}}"

    def piece():
        blocks = [tag("if n") + text() + tag("endif"), tag("raw") + text() + tag("endraw")]
        return text() + rng.choice([tag("n", "{}"), tag("note", "##"), tag("set a = 1"), *blocks])

    for _ in range(500):
        source = "".join(piece() for _ in range(rng.randrange(4))) + text()
        ours, theirs = both(source, {"n": 1})
        assert ours == theirs, source


def test_strftime_now():
    before = datetime.datetime.now()
    text = satu.Template("{{ strftime_now('%d %b %Y') }}{{ strftime_now('') }}").render()
    assert text in {time.strftime("%d %b %Y") for time in (before, datetime.datetime.now())}


@pytest.mark.parametrize(
    "expression",
    [
        "t + '' ~ t",
        "t|trim",
        "t.split('|')|join('-')",
        "t.replace('a', 'bb')",
        "t[2:-2] ~ t[3] ~ t[::-1] ~ t|length",
        "t|upper ~ t|title",
        "{'k': t}|tojson",
        "t.strip(' <') ~ t.rsplit(none, 1)[0] ~ t.find('a')",
    ],
)
@pytest.mark.parametrize("stray", ["\udcff", "\udce4", "\udc80"])
def test_a_stray_byte_is_one_character_and_stays(expression, stray):
    ours, theirs = both("{{ " + expression + " }}", {"t": f" <{stray}|é a|> {stray} "})
    assert ours == theirs


def test_a_stray_byte_is_never_escaped():
    text = satu.Template("{{ t|tojson(ensure_ascii=true) }} {{ [t] }}").render(t="<\udcffs>")
    assert text == "\"<\udcffs>\" ['<\udcffs>']"


def failure(source, **variables):
    with pytest.raises(satu.Error) as caught:
        satu.Template(source).render(**variables)
    return caught.value


@pytest.mark.parametrize(
    ("source", "status", "cause"),
    [
        ("{{ raise_exception('Roles must alternate') }}", Status.BAD_DATA, "Roles must alternate"),
        ("{{ missing.role }}", Status.BAD_DATA, "'missing' is undefined"),
        ("{{ 'a' + none }}", Status.BAD_DATA, "'+' cannot take a string and none"),
        ("{{ [].append(1) }}", Status.BAD_DATA, "a list has no method 'append' that a template may call"),
        (
            "{% set d = {} %}{% set d.a = 1 %}",
            Status.BAD_DATA,
            "expected a namespace to set an attribute of, but got a dict",
        ),
        ("{{ 1 // 0 }}", Status.BAD_DATA, "division by zero"),
        ("{% if 1 %}\n\n", Status.INVALID_MODEL, "this block has no end"),
        ("{% if 1 %}{% endfor %}", Status.INVALID_MODEL, "expected 'endif', but found 'endfor'"),
        ("{% do 1 %}", Status.INVALID_MODEL, "unknown tag 'do'"),
        ("{% break %}", Status.INVALID_MODEL, "'break' is outside a loop"),
        ("{{ 'a\n\n }}", Status.INVALID_MODEL, "a string has no end"),
        ("{{ 1 + }}", Status.INVALID_MODEL, "expected an expression, but found '}}'"),
        ("{{ 'a'|wordwrap }}", Status.UNSUPPORTED, "the filter 'wordwrap' is not supported"),
        ("{{ 'a'.swapcase() }}", Status.UNSUPPORTED, "'swapcase' is not supported"),
        ("{% include 'a' %}", Status.UNSUPPORTED, "the tag 'include' is not supported"),
        ("{{ 2 ** 64 }}", Status.UNSUPPORTED, "computing with integers beyond 64 bits is not supported"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(source, status, cause):
    error = failure("{# a\n#}\r\n" + source)
    assert (error.status, str(error)) == (status, f"template line 3: {cause}")


def test_a_template_renders_again_after_a_failure():
    template = satu.Template("a{{ 6 // n }}")
    with pytest.raises(satu.Error):
        template.render(n=0)
    assert [template.render(n=2), template.render(n=3)] == ["a3", "a2"]


@pytest.mark.parametrize(("variables", "cause"), [(b'{"a": }', "not valid JSON, at byte 6"), (b"[]", "a JSON object")])
def test_variables_must_be_a_json_object(variables, cause):
    with pytest.raises(satu.Error, match=cause):
        satu._native.template_render(satu._native.template_parse(b""), variables)


def forever(body):
    setup = "{% set s = 'é' * 500000 %}{% set r = range(100000) %}{% set k = r|list + [] %}"
    return setup + "{% for i in r %}{% for j in r %}{% set v = " + body + " %}{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    "body", ["1", "s|length", "'éé' * 99 + 'a' in s", "-1 in k", "s.strip('é')", "r|sum", "0.1|round(3)"]
)
def test_limit_on_steps(body):
    error = failure(forever(body))
    assert error.status == Status.TIMED_OUT
    assert "limit of 80000000 steps" in str(error)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (" " * (2**20 + 1), "the template passes the size limit of 1 MiB"),
        ("{% set s = 'a' * 999999 %}{% for i in range(99) %}{{ s }}{% endfor %}", "size limit of 64 MiB"),
        ("{{ [1] * 10 ** 12 }}", "memory limit of 256 MiB"),
        ("{{ range(100001) }}", "limit of 100000 items"),
        ("{{ dict(*range(9999)) }}", "limit of 2048 arguments"),
    ],
    ids=range(5),
)
def test_limits_on_size(source, cause):
    with pytest.raises(satu.Error, match=cause):
        satu.Template(source).render()


NESTED = (
    "{% set ns = namespace(a=[], b=[]) %}{% for i in range(999) %}{% set ns.a, ns.b = [ns.a], [ns.b] %}{% endfor %}"
)
DEEP = [
    *(
        "{{ " + opening * 9999 + "1 }}"
        for opening in ["(", "[", "{1:", "f(", "-", "not ", "1 if 1 else ", "a[", "1 is eq["]
    ),
    *("{{ 'a'" + link * 9999 + " }}" for link in [" + 'a'", "|trim", ".strip()", "[:]"]),
    "{% if 1 %}" * 9999,
    "{% set " + "(" * 9999,
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% macro f(a=f()) %}{% endmacro %}{{ f() }}",
    "{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}",
    "{{ 'a'|map(" + "'map', " * 999 + "'trim') }}",
    "{% set ns = namespace() %}{% set ns.a = ns %}{{ ns }}",
    *(NESTED + "{{ " + use + " }}" for use in ["ns.a", "ns.a|tojson", "ns.a == ns.b", "ns.a < ns.b"]),
]


def test_limit_on_depth_holds_on_a_small_stack():
    deep = []
    for _ in range(200):
        deep = [deep]
    errors = []
    thread = threading.Thread(target=lambda: errors.extend([*map(failure, DEEP), failure("", deep=deep)]))
    usual = threading.stack_size(256 << 10)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert ["depth limit" in str(error) for error in errors] == [True] * (len(DEEP) + 1)


def test_gathering_a_long_conversation_stays_within_the_limits():
    source = """{% set ns = namespace(text='', seen=[]) %}
        {% for m in messages %}{% set ns.text = ns.text + '<' + m + '>' %}{% set ns.seen = ns.seen + [m] %}{% endfor %}
        {{- ns.text }}{{ ns.seen|length }}"""
    messages = [f"{i:500}" for i in range(20000)]
    assert satu.Template(source).render(messages=messages) == "".join(f"<{m}>" for m in messages) + "20000"
