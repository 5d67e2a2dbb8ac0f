//! Takes a RUN line apart as lit's own shell does. Nothing here runs a command.

use anyhow::{Context, Result};

/// Longer operators come before those that they start with.
const OPERATORS: [&str; 13] =
    ["2>&1", "2>>", "2>", "&>", ">&", ">>", ">", "<", "||", "|", "&&", "&", ";"];

#[derive(Default)]
pub struct Command {
    /// The `NAME=VALUE` words before the program.
    pub environment: Vec<(String, String)>,
    /// Whether `not` comes before the program.
    pub must_fail: bool,
    /// Whether `not --crash` does.
    pub must_crash: bool,
    pub program: String,
    pub arguments: Vec<String>,
    /// Each operator, such as `>`, with its file. `2>&1` has none.
    pub redirections: Vec<(&'static str, String)>,
    /// The operator that ends it, such as `|`. The last command has none.
    pub separator: Option<&'static str>,
}

enum Token {
    Word(String),
    Operator(&'static str),
}

pub fn commands(line: &str) -> Result<Vec<Command>> {
    let (mut commands, mut command) = (Vec::new(), Command::default());
    let mut tokens = tokens(line)?.into_iter();
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(word) => command.push(word),
            Token::Operator(separator @ ("|" | "||" | "&&" | "&" | ";")) => {
                command.separator = Some(separator);
                commands.push(std::mem::take(&mut command));
            }
            Token::Operator(merge @ "2>&1") => command.redirections.push((merge, String::new())),
            Token::Operator(operator) => match tokens.next() {
                Some(Token::Word(file)) => command.redirections.push((operator, file)),
                _ => anyhow::bail!("it names no file after '{operator}'"),
            },
        }
    }
    commands.push(command);
    Ok(commands)
}

impl Command {
    /// The program without its folder.
    pub fn name(&self) -> &str {
        self.program.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_opt(&self) -> bool {
        self.name().ends_with("-opt") || self.name().contains("-opt-")
    }

    pub fn is_filecheck(&self) -> bool {
        self.name().split('-').next() == Some("FileCheck")
    }

    fn push(&mut self, word: String) {
        match word.as_str() {
            _ if !self.program.is_empty() => self.arguments.push(word),
            "env" => {}
            "not" => self.must_fail ^= true,
            "--crash" => self.must_crash = true,
            _ if let Some((name, value)) = word.split_once('=') => {
                self.environment.push((name.into(), value.into()))
            }
            _ => self.program = word,
        }
    }
}

fn tokens(line: &str) -> Result<Vec<Token>> {
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() {
        let length = match OPERATORS.into_iter().find(|operator| rest.starts_with(operator)) {
            Some(operator) => {
                tokens.push(Token::Operator(operator));
                operator.len()
            }
            None => {
                let (word, length) = word(rest).context("it has a quote that is never closed")?;
                tokens.push(Token::Word(word));
                length
            }
        };
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The first word without its quotes, and its length with them. Unlike a POSIX shell, lit gives
/// `#` and `$` no meaning.
fn word(text: &str) -> Option<(String, usize)> {
    let (mut word, mut quote) = (String::new(), None);
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (None, _) if character.is_whitespace() || "|&;<>".contains(character) => {
                return Some((word, at));
            }
            (None, '\'' | '"') => quote = Some(character),
            (None, '\\') => word.push(characters.next().map_or('\\', |next| next.1)),
            (Some('"'), '\\') => {
                let escaped = characters.next_if(|next| matches!(next.1, '"' | '\\'));
                word.push(escaped.map_or('\\', |next| next.1));
            }
            _ if quote == Some(character) => quote = None,
            _ => word.push(character),
        }
    }
    quote.is_none().then_some((word, text.len()))
}
