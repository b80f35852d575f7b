use std::time::Duration;

use serde_json::{Value, json};

use crate::{Expression, functions, parse_duration, parse_quantity};

const VARIABLES: &[&str] = &["instance", "params", "previous", "object"];

fn data() -> Value {
    json!({
        "instance": {"name": "db", "namespace": "prod", "version": "1.2.0"},
        "params": {"replicas": 3, "ratio": 0.5, "whole": 2.0, "tls": true, "size": "1Gi", "a-b": 1,
                   "password": "hunter2", "zones": ["b", "a"]},
        "previous": null,
        "object": {"status": {"conditions": [{"type": "Synced"}, {"type": "Ready", "status": "True"}]}},
    })
}

fn run(source: &str, data: &Value) -> Result<Value, String> {
    Expression::parse(source, VARIABLES)?.evaluate(data)
}

const TRUE: &str = r#"
instance.namespace == 'prod' && instance.__namespace__ == 'prod' && params.a__dash__b == params.`a-b`
previous == null && !(previous != null && previous.version == '1') && params != null
type(params.replicas) == int && type(params.whole) == int && type(params.ratio) == double
params.whole * 0.5 == 1 && params.replicas > params.ratio && 1u == 1 && 7 / 2 == 3 && -7 % 2 == -1
9007199254740993 > 9007199254740992.0 && 1 != '1' && !(0.0 / 0.0 == 0.0 / 0.0)
has(params.tls) && !has(params.nothing) && !has(previous.version) && !has(object.?spec.replicas)
(params.nothing || true) && !(params.nothing && false) && (params.tls ? 1 : params.nothing) == 1
object.status.conditions.exists(c, c.status == 'True') && !object.status.conditions.all(c, c.status == 'x')
[1, 2].exists_one(x, x > 1) && ![1, 2].existsOne(x, x > 0) && [].all(x, false)
[1, 2, 3].filter(x, x > 1).map(x, x * 2) == [4, 6] && [1, 2].map(x, x > 1, [x]) == [[2]]
{'b': 1, 'a': 2}.map(k, k) == ['a', 'b'] && instance.all(k, v, instance[k] == v)
['a', 'b'].transformList(i, v, i > 0, v + string(i)) == ['b1'] && {'a': 1}.transformMap(k, v, v + 1) == {'a': 2}
[[1], [2]].map(x, x.map(x, x + 1)) == [[2], [3]] && cel.bind(x, 2, x * x) == 4
object.?spec.replicas.orValue(1) == 1 && params.?replicas.orValue(params.nothing) == 3
!previous.?version.hasValue() && params.zones[?5].or(params.zones[?0]).value() == 'b'
[?params.?nothing, ?optional.of(1)] == [1] && {?'a': optional.none()} == {} && !optional.ofNonZeroValue('').hasValue()
params.?replicas.optMap(r, r + 1).value() == 4 && !params.?tls.optFlatMap(t, params.?nothing).hasValue()
'a' in params.zones && 'tls' in params && !(1 in params) && {1: 'x'}[1u] == 'x'
'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'héj'.split('') == ['h', 'é', 'j'] && 'abc'.split('', 2) == ['a', 'bc']
params.zones.join('-') == 'b-a' && ['a', 'b'].join() == 'ab' && ' Aé '.trim().upperAscii() == 'Aé'
'AB'.lowerAscii() == 'ab' && 'aaa'.replace('a', 'b', 2) == 'bba' && 'héllo'.substring(1, 3) == 'él'
'héllo'.indexOf('l') == 2 && 'héllo'.indexOf('l', 3) == 3 && 'héllo'.lastIndexOf('l', 2) == 2 && 'a'.indexOf('b') == -1
'héj'.charAt(1) == 'é' && size('héj') == 3 && b'ab'.size() == 2 && 'héj'.reverse() == 'jéh'
'abc'.contains('b') && 'abc'.startsWith('a') && 'abc'.endsWith('c') && 'a' < 'b'
'db-0'.matches(r'^\w+-[\d]$') && !matches('é', r'\w') && 'A'.matches('(?i)[a-z]')
'a1b22'.find('[0-9]+') == '1' && 'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'éa'.findAll('a*') == ['', 'a']
[1, 2].sum() == 3 && [].sum() == 0 && [2, 1.5].min() == 1.5 && params.zones.max() == 'b'
params.zones.sort().isSorted() && [1, 2].sortBy(x, -x) == [2, 1] && [1, 2, 1].lastIndexOf(1) == 2
[[1], [1, 2]].flatten().distinct().reverse().slice(0, 1) == [2] && [1, 2].last().value() == 2 && ![].first().hasValue()
sets.contains([1, 2], [2]) && !sets.intersects([1], [2]) && sets.equivalent([1, 1], [1])
math.least(2, 1) == 1 && math.greatest([1, 2]) == 2 && math.abs(-1) == 1 && math.ceil(1.2) == 2 && math.floor(1.8) == math.round(1.2)
quantity(params.size).isGreaterThan(quantity('1G')) && quantity('1Ki').asInteger() == 1024 && quantity(2) == quantity('2000m')
quantity('1').compareTo(quantity('2')) == -1 && quantity('1m').isLessThan(quantity('1')) && !isQuantity('1 Gi')
quantity('1').add(1).sub(quantity('500m')).asApproximateFloat() == 1.5 && !quantity('1m').isInteger() && sign(quantity('-1')) == -1
semver('1.10.0').isGreaterThan(semver(instance.version)) && semver('1.0.0-rc.1').isLessThan(semver('1.0.0'))
semver('1.0.0+a').compareTo(semver('1.0.0+b')) == 0 && !isSemver('v1.2') && semver('v1.02', true).minor() == 2
duration('1h30m') > duration('89m') && duration('90m').getHours() == 1 && string(duration('1.5s')) == '1.5s'
timestamp('2026-01-01T00:00:00Z') + duration('24h') == timestamp('2026-01-02T01:00:00+01:00')
timestamp(60) - timestamp(0) == duration('1m') && timestamp(0).getDayOfWeek() == 4 && timestamp(0).getMonth() == 0
timestamp(0).getHours('Asia/Tokyo') == 9 && timestamp(0).getFullYear('-00:30') == 1969
int('12') == 12 && int(-1.9) == -1 && double('1.5') == 1.5 && string(1.5) + string(3) == '1.53' && bool('true') && uint(1) == dyn(1u)
string(base64.decode('aGk=')) == 'hi' && base64.encode(bytes('hi')) == 'aGk='
"#;

#[test]
fn what_is_true() {
    for source in TRUE.trim().lines() {
        assert_eq!(Expression::parse(source, VARIABLES).and_then(|e| e.test(&data())), Ok(true), "{source}");
    }
}

#[test]
fn results_become_json() {
    for (source, expected) in [
        ("object", data()["object"].clone()),
        ("{'a': [1, 2u, 0.5, null], 1: true}", json!({"a": [1, 2, 0.5, null], "1": true})),
        ("[params.?nothing, params.?replicas, b'hi']", json!([null, 3, "aGk="])),
        ("[duration('1m'), timestamp(0)]", json!(["60s", "1970-01-01T00:00:00Z"])),
        ("[quantity('1500m'), quantity('10'), semver('1.2.3')]", json!(["1.5", "10", "1.2.3"])),
    ] {
        assert_eq!(run(source, &data()), Ok(expected), "{source}");
    }
}

#[test]
fn parsing_refuses_by_name() {
    for (source, expected) in [
        ("parms.x", "unknown variable \"parms\"; did you mean params?"),
        ("[1].all(x, x > 0) && x", "unknown variable \"x\"; known here: instance, params, previous, object"),
        ("'a'.startswith('a')", "unknown function \"startswith\"; did you mean startsWith?"),
        ("false && now()", "unknown function \"now\""),
        ("trim('a')", "trim is written x.trim(), not trim(x)"),
        ("'a'.split()", "split takes 1 to 2 arguments, not 0"),
        ("[1].map(x)", "map cannot be called with these arguments"),
        ("'a'.matches('(')", "matches: bad regular expression: unclosed group"),
        ("'a'.matches('(a{999}){999}')", "matches: the regular expression is too large"),
        ("Pod{a: 1}", "unknown type \"Pod\""),
        (" ", "it is empty"),
    ] {
        assert_eq!(Expression::parse(source, VARIABLES), Err(expected.into()));
    }
    assert!(run("1 +\n+", &data()).unwrap_err().starts_with("bad syntax at line 2, column 1: "));
    assert!(run("params?.a", &data()).unwrap_err().ends_with("written a.?b"));
}

#[test]
fn failures_show_no_values() {
    for (source, expected) in [
        ("params.nothing", "no such key: \"nothing\""),
        ("previous.version", "null has no key \"version\""),
        ("params.zones[-1]", "no item -1 in a list of 2"),
        ("params.password.x", "a value of type string has no key \"x\""),
        ("params + 1", "there is no map + int"),
        ("params.password < 1", "cannot compare string with int"),
        ("int(params.password)", "int: the text is not a whole number"),
        ("params.trim()", "trim does not apply to map"),
        ("9223372036854775807 + 1", "+ overflows"),
        ("-9223372036854775808 / -1", "/ overflows"),
        ("1 % 0", "division by zero"),
        ("'a'.substring(2)", "substring: the index 2 is out of range"),
        ("[].min()", "min: the list is empty"),
        ("{1: 1, 1u: 2}", "the key 1 comes twice"),
        ("1.0 / 0.0", "it gives inf, which JSON cannot hold"),
        ("1 && true", "a condition has the type int, not bool"),
    ] {
        assert_eq!(run(source, &data()), Err(expected.into()), "{source}");
    }
    assert!(Expression::parse("1", &[]).unwrap().test(&json!({})).is_err());
}

#[test]
fn only_free_variables_are_mentioned() {
    let expression =
        Expression::parse("params.object.all(previous, previous == 'instance')", VARIABLES).unwrap();
    assert_eq!(VARIABLES.iter().filter(|name| expression.mentions(name)).collect::<Vec<_>>(), [&"params"]);
}

#[test]
fn work_is_bounded() {
    let data = json!({"object": (0..1000).collect::<Vec<_>>(), "params": "a".repeat(1 << 20)});
    for source in [
        "object.all(a, object.all(b, object.all(c, true)))".into(),
        "object.exists(a, object.exists(b, object.exists(c, c.x))) || true".into(),
        format!("['ab']{}", ".map(x, x + x)".repeat(60)),
        format!("[[1]]{}", ".map(x, x + x)".repeat(60)),
        format!("[1]{}", ".map(x, [x, x])".repeat(60)),
        format!("[1]{}.all(x, x == x)", ".map(x, {1: x, 2: x})".repeat(60)),
        "params.replace('a', params)".into(),
        "object.map(x, params).join(params)".into(),
        "object.map(x, params)".into(),
        "object.map(x, params).sort().size()".into(),
        "params.matches('(a?){900}b')".into(),
        "params.findAll('a.*b|a')".into(),
        r"object.exists(x, 'a'.matches(r'(?i)\PL' + string(x)))".into(),
    ] {
        assert_eq!(run(&source, &data), Err("it takes more than 2000000 steps".into()), "{source}");
    }
}

#[test]
fn the_stack_is_bounded() {
    let check = || {
        for (source, expected) in [
            ("1+".repeat(5000) + "1", "it is longer than 8192 bytes"),
            ("1+".repeat(4000) + "1", "it is nested more than 100 deep"),
            ("1?1:".repeat(2000) + "1", "it is nested more than 100 deep"),
            ("!-".repeat(4000) + "1", "it is nested more than 100 deep"),
            (format!("object{}.size()", ".a".repeat(4000)), "it is nested more than 100 deep"),
            ("[".repeat(4000) + &"]".repeat(4000), "its brackets are nested more than 32 deep"),
            (
                format!("[1]{}", format!(".map(x,{}x{})", "[".repeat(30), "]".repeat(30)).repeat(60)),
                "a value is nested more than 128 deep",
            ),
        ] {
            assert_eq!(run(&source, &data()), Err(expected.into()));
        }
        assert_eq!(run(&("1+".repeat(99) + "1"), &data()), Ok(json!(100)));
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_large_object_is_within_the_limit() {
    let item = |n| json!({"name": format!("pod-{n}"), "ready": true, "cpu": "100m", "note": "x".repeat(100)});
    let data = json!({"object": {"items": (0..10_000).map(item).collect::<Vec<_>>()}});
    let source =
        r"object.items.filter(i, i.ready && i.name.matches(r'^pod-\d+$')).map(i, quantity(i.cpu)).sum()";
    assert_eq!(run(source, &data), Ok(json!("1000")));
    assert_eq!(run("object == object ? object : null", &data), Ok(data["object"].clone()));
}

#[test]
fn quantities_and_durations() {
    for (text, expected) in [
        ("0", 0),
        ("1", 1000),
        ("+.5", 500),
        ("1.5Ki", 1_536_000),
        ("100m", 100),
        ("1n", 1),
        ("-1100u", -2),
        ("1e3", 1_000_000),
        ("1E", 10i128.pow(21)),
        ("1E-2", 10),
        ("1e-999999", 1),
        ("0.000000000001Ei", 1_152_921_505),
    ] {
        assert_eq!(parse_quantity(text), Some(expected), "{text}");
    }
    for text in ["", ".", "Gi", "1K", "1gi", "1 ", "1.2.3", "--1", "1e", "1e99", "1e1.5"] {
        assert_eq!(parse_quantity(text), None, "{text}");
    }
    for (text, milliseconds) in [("0", 0), ("1h30m", 5_400_000), ("1.5s", 1500), (".5m2000us", 30_002)] {
        assert_eq!(parse_duration(text), Some(Duration::from_millis(milliseconds)), "{text}");
    }
    for text in ["", "1", "-1s", "1d", "s", "1s ", "+", "3000000h"] {
        assert_eq!(parse_duration(text), None, "{text}");
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % count
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        words.split(' ').nth(self.below(words.split(' ').count())).unwrap()
    }

    fn expression(&mut self, depth: usize) -> String {
        const LEAVES: &str = "0 1 -1 2 9223372036854775807 -9223372036854775808 18446744073709551615u 1e308 \
            (0.0/0.0) '' 'é' 'héé' 'a*' '\\\\B' b'\\xff' null true params params.zones [] [1,0.5] params.?x \
            quantity('1e29') quantity('-1e29') semver('1.0.0') duration('-2562047h') timestamp(253402207200)";
        if depth == 0 {
            return self.word(LEAVES).into();
        }
        let (a, b) = (self.expression(depth - 1), self.expression(depth - 1));
        match self.below(8) {
            0 => format!("({a} {} {b})", self.word("+ - * / % == < in && ||")),
            1 => format!("({a})[{}{b}]", self.word(" ?")),
            2 => format!("({a}).{}(params, {b})", self.word("all map filter sortBy optMap exists_one")),
            3 => format!("{{{a}: [{b}]}}"),
            _ => loop {
                let function = functions::all().nth(self.below(functions::all().count())).unwrap();
                let (has_target, count) = (self.below(2) == 0, self.below(4));
                if function.check(has_target, count).is_ok() {
                    let target = if has_target { format!("({a}).") } else { String::new() };
                    let arguments = [b, self.expression(0), self.expression(0)][..count].join(", ");
                    break format!("{target}{}({arguments})", function.name.trim_end_matches('_'));
                }
            },
        }
    }
}

#[test]
fn nothing_panics() {
    let (mut random, data, mut successes) = (Random(7), data(), 0);
    for round in 0..30_000 {
        let mut source = random.expression(1 + round % 5 / 3);
        if round % 4 == 0 {
            let at = source.floor_char_boundary(random.below(source.len()));
            source.insert_str(at, random.word("( ] ' \" \\ \\u é ` . ? { \n 0x r''' //"));
        }
        match run(&source, &data) {
            Ok(_) => successes += 1,
            Err(cause) => {
                assert!(!cause.contains('\n') && cause.len() < 250, "{source}: {cause}");
                assert_ne!(cause, "it cannot be parsed", "the parser panics on {source}");
            }
        }
    }
    assert!(successes > 1000, "{successes}");
}
