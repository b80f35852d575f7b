//! Each expected text is what Go 1.26 with Sprig 2.22.0 writes.

use super::render;

pub(super) const LANGUAGE: &[(&str, &str)] = &[
    ("a {{- 1 -}} b {{/* note */}} c {{- /* note */ -}} d {{-2}}", "a1b  cd -2"),
    (
        r"{{0x1F}} {{0o17}} {{017}} {{0b11}} {{1_000}} {{1.50}} {{2e6}} {{0x1p-2}} {{'a'}} {{'\n'}}",
        "31 15 15 3 1000 1.5 2e+06 0.25 97 10",
    ),
    (r#"{{"\x41\101\u00e9\""}} {{`\n`}}"#, r#"AAé" \n"#),
    (
        "{{.count}} {{.huge}} {{.none}} {{.items}} {{.map}} {{.map.a.c}} {{$.word}} {{(.map).b}}",
        "4 2.097152e+06 <no value> [p q r] map[a:map[c:deep] b:2] deep kite 2",
    ),
    ("{{if .blank}}1{{else if .none}}2{{else if .count}}3{{else}}4{{end}}", "3"),
    ("{{with .blank}}1{{else with $w := .word}}{{.}}{{$w}}{{end}}", "kitekite"),
    ("{{if $v := .blank}}1{{else}}[{{$v}}]{{end}}", "[]"),
    (
        "{{range $i, $v := .items}}{{$i}}{{$v}}{{.}}{{end}} {{range $k, $_ := .map}}{{$k}}{{end}}",
        "0pp1qq2rr ab",
    ),
    ("{{range .none}}1{{else}}2{{end}} {{range $n := 3}}{{$n}}{{end}} {{range -1}}1{{end}}", "2 012 "),
    ("{{range 9}}{{if eq . 1}}{{continue}}{{else if eq . 3}}{{break}}{{end}}{{.}}{{end}}", "02"),
    ("{{range 2}}{{range 0}}{{else}}{{break}}{{end}}{{.}}{{end}}", "01"),
    ("{{$v := 1}}{{range 2}}{{$v := 2}}{{end}}{{$v}}{{range $v = .items}}{{end}}{{$v}}", "1r"),
    (r#"{{template "late" .word}}{{define "late"}}({{$}}){{end}}{{template "late"}}"#, "(kite)(<no value>)"),
    (r#"{{define "t"}} {{end}}{{block "b" 1}}{{.}}{{end}}{{define "b"}} {{end}}"#, "1"),
    (
        r#"{{define "down"}}{{if .}}{{.}}{{template "down" (sub . 1)}}{{end}}{{end}}{{template "down" 3}}"#,
        "321",
    ),
    (
        r#"{{or .blank 0 .word (fail "no")}} {{and 1 .blank (fail "no")}}|{{0 | and 1}} {{not .none}}"#,
        "kite |0 true",
    ),
    (r#"{{.word | printf "%s-%s" "a" | len}} {{until 2.0}} {{round 1.26 1 1}}"#, "6 [0 1] 1.2"),
    ("{{print ($v := 5)}}{{$v}}", "55"),
];

pub(super) const FUNCTIONS: &[(&str, &str)] = &[
    (
        r#"{{index .map "a" "c"}} {{index .items 1}} {{index .map "z"}} {{index "a" 0}} {{len "é"}}"#,
        "deep q <no value> 97 2",
    ),
    (r#"{{print 1 2 "a" 3 nil}} {{println 1 "a"}}"#, "1 2a3 <nil> 1 a\n"),
    (
        r#"{{html "<a&'>"}} {{js "<a='\\>"}} {{urlquery "a b&é"}}"#,
        r"&lt;a&amp;&#39;&gt; \u003Ca\u003D\'\\\u003E a+b%26%C3%A9",
    ),
    (
        r#"{{eq 1 2 (add 0 1)}} {{eq .none "a"}} {{ne "a" "b"}} {{lt 1 2}} {{le 2.0 .count}} {{gt "b" "a"}} {{ge 1 2}}"#,
        "true false true true true true false",
    ),
    (
        r#"{{deepEqual .items (list "p" "q" "r")}} {{deepEqual 1 (add 1)}} {{deepEqual .map (deepCopy .map)}}"#,
        "true false true",
    ),
    (
        r#"{{default "d" .blank}} {{.word | default "d"}} {{empty 0.0}} {{coalesce nil "" 3}} {{ternary 1 2 false}}"#,
        "d kite true 3 2",
    ),
    (
        r#"{{typeOf (add 1)}} {{typeIs "float64" .count}} {{typeIsLike "semver.Version" (semver "1")}}"#,
        "int64 true true",
    ),
    (r#"{{kindOf .none}} {{kindOf .map}} {{kindIs "slice" (until 1)}} {{hello}}"#, "invalid map true Hello!"),
    (
        r#"{{printf "%5s|%-5s|%05s|%.2s|%q|%+q|%#q|% x" "a" "b" "c" "héllo" "\t" "é" "d" "ab"}}"#,
        r#"    a|b    |0000c|hé|"\t"|"\u00e9"|`d`|61 62"#,
    ),
    (
        r#"{{printf "%+d|%04d|%.3d|%#x|%#o|%b|%c|%q|%#U" 1 -2 3 255 8 5 65 65 233}}"#,
        "+1|-002|003|0xff|010|101|A|'A'|U+00E9 'é'",
    ),
    (
        r#"{{printf "%f|%.1e|%g|%.3g|%#g|%08.2f|%v" 1.5 1234.5 1e7 1234.5 2.0 -1.255 1e-5}}"#,
        "1.500000|1.2e+03|1e+07|1.23e+03|2.00000|-0001.25|1e-05",
    ),
    (
        r#"{{printf "%[2]d%[1]d|%*d|%%|%[9]d" 1 3 4}} {{printf "%d" "a" nil}} {{printf "%s %s%" 1}}"#,
        "31|  4|%|%!d(BADINDEX) %!d(string=a)%!(EXTRA <nil>) %!s(int=1) %!s(MISSING)%!(NOVERB)",
    ),
    (
        r#"{{printf "%q %#v %T" .items .map .items}}"#,
        r#"["p" "q" "r"] map[string]interface {}{"a":map[string]interface {}{"c":"deep"}, "b":2} []interface {}"#,
    ),
    (
        r#"{{toString .huge}} {{quote "a\"" nil 1}} {{squote "a" 1}} {{cat "a" nil 1}} {{"\xff" | quote}}"#,
        r#"2.097152e+06 "a\"" "1" 'a' '1' a 1 "\xff""#,
    ),
    (r#"{{indent 2 "a\nb"}}{{nindent 1 "c\n"}}"#, "  a\n  b\n c\n "),
    (
        r#"{{trim " a\n"}} {{trimAll "$-" "$-a-"}} {{trimall "a" "aba"}} {{trimPrefix "a" "aab"}} {{trimSuffix "b" "ab"}}"#,
        "a a b ab a",
    ),
    (
        r#"{{contains "it" .word}} {{hasPrefix "k" .word}} {{hasSuffix "k" .word}} {{plural "one" "many" 2}}"#,
        "true true false many",
    ),
    (r#"{{replace "a" "bb" "aca"}} {{replace "" "-" "aé"}} {{repeat 2 "ab"}}"#, "bbcbb -a-é- abab"),
    (
        "{{trunc 2 .word}} {{trunc 9 .word}} {{substr 1 3 .word}} {{substr -1 2 .word}} {{substr 2 -1 .word}}",
        "ki kite it ki te",
    ),
    (
        r#"{{abbrev 6 "abcdefgh"}} {{abbrev 3 "abcd"}} {{abbrevboth 5 9 "0123456789abcdef"}}"#,
        "abc... abcd ...567...",
    ),
    (r#"{{wrap 5 "aa bb cccccccc d"}}|{{wrapWith 3 "/" "abcdefg h"}}"#, "aa bb\ncccccccc\nd|abc/def/g h"),
    (
        r#"{{join "," (list 1 nil "a")}} {{splitList "," "a,,b"}} {{(split ":" "a:b")._1}} {{splitn "" 2 "abc"}}"#,
        "1,a [a  b] b map[_0:a _1:bc]",
    ),
    (
        r#"{{upper "aßé"}} {{lower "AÉ"}} {{title "a b-c d_e"}} {{untitle "Ab Cd"}} {{swapcase "aB"}}"#,
        "AßÉ aé A B-C D_e ab cd Ab",
    ),
    (
        r#"{{nospace " a b"}} {{initials "big red kite"}} {{camelcase "http_server-ID"}}"#,
        "ab brk HttpServerId",
    ),
    (
        r#"{{snakecase "HTTPServer2Go"}} {{snakecase "HTTP2xx"}} {{kebabcase "nodeCount a.B"}}"#,
        "http_server2_go http_2xx node-count-a.b",
    ),
    (
        r#"{{int "12"}} {{int "1.5"}} {{int 2.9}} {{int64 true}} {{float64 "1e3"}} {{atoi "-7"}} {{toDecimal "0644"}}"#,
        "12 0 2 1 1000 -7 420",
    ),
    (
        r#"{{add 1 "2" .count}} {{add1 "x"}} {{sub 1 3}} {{mul 2 3 4}} {{div -7 2}} {{mod -7 2}} {{add1 9223372036854775807}}"#,
        "7 1 -2 24 -3 -1 -9223372036854775808",
    ),
    (
        r#"{{max 1 "3"}} {{biggest 1 2}} {{min 4 2 3}} {{floor -1.5}} {{ceil "1.2"}} {{round 2.345 2}} {{round -1.2 0}}"#,
        "3 2 2 -2 2 2.35 -2",
    ),
    ("{{until 3}} {{until -2}} {{untilStep 1 8 3}} {{untilStep 3 0 1}}", "[0 1 2] [0 -1] [1 4 7] []"),
    (
        "{{tuple 1}} {{append .items 1}} {{push (list) 1}} {{prepend .items 1}} {{concat .items (until 1)}}",
        "[1] [p q r 1] [1] [1 p q r] [p q r 0]",
    ),
    (
        "{{first .items}} {{last .items}} {{rest .items}} {{initial .items}} {{first (list)}} {{rest (list) | toJson}}",
        "p r [q r] [p q] <no value> null",
    ),
    (
        r#"{{reverse .items}} {{compact (list 0 "a" "")}} {{slice .items 1}} {{slice .items 1 2}}"#,
        "[r q p] [a] [q r] [q]",
    ),
    (
        r#"{{uniq (list 1 "1" 1)}} {{without .items "q"}} {{has "q" .items}} {{has 1 nil}}"#,
        "[1 1] [p r] true false",
    ),
    (r#"{{toStrings (list 1 nil) | toJson}} {{sortAlpha (list 10 9 "a")}}"#, r#"["1"] [10 9 a]"#),
    (
        r#"{{$d := dict "a" 1 2}}{{$e := $d}}{{$_ := set $e "b" 3}}{{$_ := unset $e "a"}}{{$d}} {{hasKey $d "a"}}"#,
        "map[2: b:3] false",
    ),
    (
        r#"{{pluck "b" .map (dict) .map}} {{keys .map | sortAlpha}} {{values .map.a}} {{pick .map "b" "z"}} {{omit .map "a"}}"#,
        "[2 2] [a b] [deep] map[b:2] map[b:2]",
    ),
    (r#"{{merge (dict "a" (dict "d" 1) "b" 0) .map (dict "b" 9 "e" nil)}}"#, "map[a:map[c:deep d:1] b:2]"),
    (
        r#"{{mergeOverwrite (dict "a" (dict "c" 1 "d" 1) "b" 9) .map (dict "e" nil)}}"#,
        "map[a:map[c:deep d:1] b:2 e:<nil>]",
    ),
    (r#"{{$c := deepCopy .map}}{{$_ := set $c.a "c" 1}}{{.map.a.c}}"#, "deep"),
    (
        r#"{{toYaml (dict "k10" .items "k9" .huge "on" "1" "t" "a\nb" "e" (dict))}}"#,
        "e: {}\nk9: 2.097152e+06\nk10:\n- p\n- q\n- r\n\"on\": \"1\"\nt: |-\n  a\n  b\n",
    ),
    (
        r#"{{toJson (list .huge 1e21 1e-7 "<é>\n" nil .map)}}"#,
        r#"[2097152,1e+21,1e-7,"\u003cé\u003e\n",null,{"a":{"c":"deep"},"b":2}]"#,
    ),
    (r#"{{toPrettyJson (dict "a" (list 1) "b" (list))}}"#, "{\n  \"a\": [\n    1\n  ],\n  \"b\": []\n}"),
    (
        r#"{{b64enc .word}} {{b64dec "/w==" | b64enc}} {{b64dec "a!"}} {{b32enc "a"}} {{b32dec "ME======"}}"#,
        "a2l0ZQ== /w== illegal base64 data at input byte 1 ME====== a",
    ),
    ("{{sha1sum .word}} {{adler32sum .word}}", "34e1c7876de92195156f44f32c0719a3e7d5cef4 70779310"),
    ("{{sha256sum .word}}", "8e8c7d42b456c9e4ec52e545b201fffc003ace9b7a32a44ac646b4679f99b00b"),
    (
        r#"{{encryptAES "key" "sixteen bytes.. " | decryptAES "key"}}|{{decryptAES "key" "IoRX4/6LoKJqzWI2onAJ1CloW9uW15WRIUOtoi4I8K4="}}"#,
        "sixteen bytes.. |from Go",
    ),
    (
        r#"{{derivePassword 2 "long" "phrase" "ada" "example.org"}} {{derivePassword 1 "x" "" "" ""}}"#,
        "DudsFeheYofu6' cannot find password template x",
    ),
    (
        r#"{{regexMatch `^\w+$` "é"}} {{regexMatch "(" ""}} {{regexFind `[[:alpha:]]é*` "1aé"}} {{regexFind "a{,}" "a{,}"}}"#,
        "false false aé a{,}",
    ),
    (
        r#"{{regexFindAll `a*` "baab" -1 | toJson}} {{regexFindAll `[+-/&&[]` "a,&[" 2}} {{regexFind `\Q.*\E\b` ".*a"}}"#,
        r#"["","aa",""] [, &] .*"#,
    ),
    (
        r#"{{regexReplaceAll `(a)(?P<n>b)?` "ab a" "<$1${n}$1x$$>"}} {{regexReplaceAllLiteral "(?i)a" "Aa" "$0"}}"#,
        "<ab$> <a$> $0$0",
    ),
    (r#"{{regexSplit " +" "a  b c" -1}} {{regexSplit "" "abc" 2}}"#, "[a b c] [a bc]"),
    (
        r#"{{$v := semver "v1.2-rc.1+b"}}{{$v}} {{$v.Major}}{{$v.Minor}}{{$v.Patch}} {{$v.Prerelease}} {{$v.Original}}"#,
        "1.2.0-rc.1+b 120 rc.1 v1.2-rc.1+b",
    ),
    (
        r#"{{(semver "1.0.0-2").Compare (semver "1.0.0-10")}} {{semver "1-a" | (semver "1").GreaterThan}}"#,
        "-1 true",
    ),
    (
        r#"{{range list "^0.1" "~0.1" ">=0.2, <1" "0.x" "0.1 - 0.8 || 2" "!=0.9" "<0"}}{{semverCompare . "0.9.0"}} {{end}}"#,
        "true false true true false false true ",
    ),
    (r#"{{semverCompare ">=1.2" "1.3.0-gke"}} {{semverCompare ">=1.2-0" "1.3.0-gke"}}"#, "false true"),
    (
        r#"{{urlParse "HTTP://u:p@example.org:80/a%20b?q=1#f" | values | sortAlpha}}"#,
        "[ /a b example.org example.org:80 f http q=1 u:p]",
    ),
    (
        r#"{{urlJoin (dict "scheme" "s3" "host" "h" "path" "a b" "query" "q")}} {{(urlParse "mailto:a").opaque}}"#,
        "s3://h/a%20b?q a",
    ),
    (
        r#"{{date "Mon Jan _2 3:04:05PM MST 06 002" 86400}} {{htmlDate 0}} {{htmlDateInZone 0 "America/Lima"}}"#,
        "Fri Jan  2 12:00:00AM UTC 70 002 1970-01-01 1969-12-31",
    ),
    (
        r#"{{dateInZone "15:04 MST Z07:00" 1720000000 "Europe/Oslo"}} {{date_in_zone "MST" 0 "Nowhere"}}"#,
        "11:46 CEST +02:00 UTC",
    ),
    (
        r#"{{$t := toDate "2006-01-02T15:04:05Z07:00" "2024-01-31T10:00:00.25+02:00"}}{{$t}} {{unixEpoch $t}} {{toJson $t}}"#,
        r#"2024-01-31 10:00:00.25 +0200 +0200 1706688000 "2024-01-31T10:00:00.25+02:00""#,
    ),
    (
        r#"{{$t := toDate "Jan 2 2006" "jan 31 2024"}}{{($t.AddDate 0 1 0).Format "January 2"}} {{$t.Month}} {{$t.Weekday}}"#,
        "March 2 January Wednesday",
    ),
    (
        r#"{{$t := toDate "2006" "x"}}{{$t}} {{(dateModify "1h30.5m" $t).Sub $t}} {{(date_modify "x" $t).IsZero}}"#,
        "0001-01-01 00:00:00 +0000 UTC 1h30m30s true",
    ),
    (
        r#"{{with toDate "2006 002" "2021 063"}}{{.Year}} {{.Day}} {{.YearDay}} {{.Unix}} {{.UnixMilli}}{{end}}"#,
        "2021 4 63 1614816000 1614816000000",
    ),
    (
        r#"{{with (toDate "2006" "1970").Add 3723000000004}}{{.Hour}}{{.Minute}}{{.Second}}{{.Nanosecond}}{{end}}"#,
        "1234",
    ),
    (
        r#"{{with (toDate "2006 -07" "1970 -01").Local}}{{.UnixMicro}} {{.UnixNano}} {{.Equal .UTC}}{{end}}"#,
        "3600000000 3600000000000 true",
    ),
    (
        r#"{{$a := toDate "15" "03"}}{{$b := toDate "15:04" "01:30"}}{{$a.Before $b}} {{$a.After $b}} {{($a.Sub $b).Hours}}"#,
        "false true 1.5",
    ),
    (
        r#"{{with (toDate "4" "3").Sub (toDate "4" "1")}}{{.Minutes}} {{.Seconds}} {{.Milliseconds}} {{.Nanoseconds}}{{end}}"#,
        "2 120 120000 120000000000",
    ),
    (
        r#"{{with semver "1+m"}}{{.Metadata}} {{.Equal (semver "1")}} {{.LessThan (semver "1.1")}}{{end}}"#,
        "m true true",
    ),
];

#[test]
fn templates_render_as_in_go() {
    for (source, expected) in LANGUAGE.iter().chain(FUNCTIONS) {
        assert_eq!(render(source).map(|rendered| rendered.text).as_deref(), Ok(*expected), "{source}");
    }
}
