//! Pipelines as people type and paste them.

use passwalk::passes::{Flags, syntax};

fn read(text: &str) -> String {
    let mut flags = Flags::default();
    flags
        .add_pipeline(text)
        .map_or_else(|error| error.to_string(), |()| syntax::format(&flags.calls))
}

#[test]
fn a_pipeline_reads_the_same_however_it_is_pasted() {
    let clean = "builtin.module(cse,func.func(canonicalize{top-down=false max-iterations=2}))";
    let inner = "cse,func.func(canonicalize{top-down=false max-iterations=2})";
    let over_lines = "builtin.module(\r\n  cse,\r\n  func.func(\r\n\tcanonicalize{  top-down=false\r\n max-iterations=2 }\r\n  )\r\n)\r\n";
    let forms = [
        clean.into(),
        inner.into(),
        over_lines.into(),
        format!("'{clean}'"),
        format!("\"{inner}\""),
        format!("any({inner})"),
        format!("--pass-pipeline={clean}"),
        format!("-pass-pipeline \\\n  '{clean}'"),
    ];
    for form in forms {
        assert_eq!(read(&form), clean, "{form}");
    }
    assert_eq!(
        read("-cse --canonicalize='top-down=false max-iterations=2'"),
        "builtin.module(cse,canonicalize{top-down=false max-iterations=2})"
    );
}

#[test]
fn options_keep_their_own_brackets() {
    let text = "builtin.module(inline{op-pipelines=func.func(cse,canonicalize{top-down=false})},builtin.module(cse))";
    assert_eq!(read(text), text);
    for call in syntax::parse(text).unwrap() {
        assert_eq!(syntax::parse(&syntax::format_one(&call)).unwrap(), [call]);
    }
}

#[test]
fn broken_pipelines_say_what_is_missing() {
    assert_eq!(read("func.func(cse"), "the pipeline has no ')' to close 'func.func('");
    assert_eq!(read("cse)"), "the pipeline has a ')' too many at ')'");
    assert_eq!(read("cse{a=1"), "the options of 'cse' have no closing '}'");
    assert!(read("canonicalize(top-down=true)").contains("options go in braces"));
    assert!(read("--load-pass-plugin=x.so").contains("give it with --plugin"));
}
