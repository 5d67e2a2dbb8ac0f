//! The rules for the source: imports run one way, and only the engine's edge has `unsafe`.

use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

use crate::root;

#[test]
fn each_module_imports_only_those_listed_before_it() {
    let listed = words(tokens_of(&root().join("src/lib.rs")));
    let layers: Vec<&String> =
        listed.windows(2).filter(|pair| pair[0] == "mod").map(|pair| &pair[1]).collect();
    let rank = |name: &str| layers.iter().position(|layer| *layer == name);
    let (mut import_count, mut faults) = (0, Vec::new());
    for file in rust_files(&root().join("src")) {
        let path = file.strip_prefix(root().join("src")).unwrap();
        let module = path.with_extension("");
        let layer = module.iter().next().unwrap().to_str().unwrap();
        // These are the list itself and the two binaries, which may use the whole library.
        if matches!(layer, "lib" | "main" | "worker") {
            continue;
        }
        let limit = rank(layer).unwrap_or_else(|| panic!("src/lib.rs does not list {layer}"));
        let depth = module.iter().filter(|part| *part != "mod").count();
        for name in names_from_root(tokens_of(&file), depth) {
            import_count += 1;
            if name == "*" || rank(&name).is_some_and(|rank| rank > limit) {
                faults.push(format!("src/{} imports {name}", path.display()));
            }
        }
    }
    assert!(import_count > layers.len(), "the imports were not found");
    assert!(faults.is_empty(), "src/lib.rs lists these in the other order:\n{}", faults.join("\n"));
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    let source = r#"
        use crate::{a::{inner, other}, b};
        use super::sibling;
        use super::super::c::Type;
        // crate::comment
        pub(crate) fn run() { println!("crate::string {}", crate::d::VALUE); }
        use crate::*;
    "#;
    assert_eq!(names_from_root(source.parse().unwrap(), 2), ["a", "b", "c", "d", "*"]);
}

#[test]
fn only_the_edge_of_the_worker_has_unsafe_code() {
    let folders = ["src", "tests", "benches"].map(|folder| rust_files(&root().join(folder)));
    let mut files = [folders.concat(), vec![root().join("build.rs")]].concat();
    files.retain(|file| {
        words(tokens_of(file)).iter().any(|word| word == "unsafe" || word == "unsafe_code")
    });
    assert!(!files.is_empty(), "not even the edge's unsafe code was found");
    files.retain(|file| !file.starts_with(root().join("src/worker/edge")));
    assert!(files.is_empty(), "unsafe code belongs in src/worker/edge/, not in {files:#?}");
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

fn tokens_of(file: &Path) -> TokenStream {
    std::fs::read_to_string(file).unwrap().parse().unwrap()
}

/// Lists the identifiers and keywords, and so nothing from comments or strings.
fn words(tokens: TokenStream) -> Vec<String> {
    let words_of = |token| match token {
        TokenTree::Ident(word) => vec![word.to_string()],
        TokenTree::Group(group) => words(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(words_of).collect()
}

/// Lists what paths name at the crate's root, in a module that is `depth` levels below it.
fn names_from_root(tokens: TokenStream, depth: usize) -> Vec<String> {
    let tokens = Vec::from_iter(tokens);
    let spelling = |token: &TokenTree| match token {
        TokenTree::Group(_) => String::new(),
        token => token.to_string(),
    };
    let spelled: Vec<String> = tokens.iter().map(spelling).collect();
    let prefixes = [vec!["crate", ":", ":"], ["super", ":", ":"].repeat(depth)];
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let follows = |prefix: &Vec<&str>| {
            at.checked_sub(prefix.len()).is_some_and(|start| spelled[start..at] == prefix[..])
        };
        match (token, prefixes.iter().any(follows)) {
            (TokenTree::Group(list), true) => {
                let list: Vec<String> =
                    list.stream().into_iter().map(|token| spelling(&token)).collect();
                let paths = list.split(|token| token == ",");
                names.extend(paths.filter_map(|path| path.first().cloned()));
            }
            (TokenTree::Group(group), false) => {
                names.extend(names_from_root(group.stream(), depth))
            }
            (_, true) => names.push(spelled[at].clone()),
            (_, false) => {}
        }
    }
    names
}
