//! `passwalk compare`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;
use serde_json::{Value, json};

use super::diff_step::counts_json;
use super::diff_text::write_diff;
use super::report::{self, BOLD, DIM, Styled};
use super::session::Session;
use super::{Passed, args};
use crate::debug::compare::{self, Likeness, Pairing};
use crate::diff::{Side, Sides};
use crate::engine::protocol::ViewStyle;
use crate::present::listing::CONTEXT;
use crate::project::second_run;
use crate::text::shortened;
use crate::timeline::{Route, Walk};

const NAME_WIDTH: usize = 36;

pub fn compare(args: &args::Compare) -> Result<Passed> {
    let subject = &args.subject;
    let mut session = Session::open(&subject.input, &subject.passes)?;
    let case = session.only_case()?;
    let (first, loaded) = session.load(case)?;
    report::diagnostics(&first, 0, &loaded);
    let (engines, choice) = (&session.engines, subject.passes.choice());
    let second =
        second_run::route(&session.project, &choice, (case, &first.plan), &args.with, engines)?;
    let routes = Sides([&first, &second]);
    let walks = [
        session.blank()?,
        Walk::new(engines, engines.start(second.source.engine)?, subject.passes.limit()?),
    ];

    let (mut pairings, mut shown) = (Vec::<Pairing>::new(), None);
    let mut out = Styled::new(std::io::stdout());
    let style = ViewStyle { generic: args.generic, locations: args.locations };
    compare::judge(Sides(walks), routes, style, |pairing, comparison| {
        if !subject.json {
            let [own, other] = Side::BOTH.map(|side| {
                let name = pairing.step(routes[side], side).map(|name| {
                    format!("{:>4}  {}", pairing.states[side], shortened(&name, NAME_WIDTH))
                });
                name.unwrap_or_default()
            });
            let style = if matches!(
                pairing.likeness,
                Likeness::Same | Likeness::SameParts | Likeness::Unknown
            ) {
                DIM
            } else {
                Style::new()
            };
            out.line(
                style,
                &format!(
                    "{own:width$}  {other:width$}  {}",
                    pairing.likeness,
                    width = NAME_WIDTH + 6
                ),
            )?;
        }
        pairings.push(pairing);
        let at = pairings.len() - 1;
        let is_wanted =
            args.step.map_or(compare::first_difference(&pairings) == Some(at), |step| {
                pairings[at].states[Side::Before] == step && pairings[at].moves[Side::Before]
            });
        if is_wanted {
            shown = comparison.map(|made| (at, made));
        }
        Ok(())
    })?;

    let found = compare::first_difference(&pairings);
    if subject.json {
        let all: Vec<Value> =
            pairings.iter().map(|pairing| pairing_json(pairing, routes)).collect();
        report::json_output(
            &json!({ "first_difference": found.map(|at| &all[at]), "steps": all }),
        )?;
        return Ok(loaded.succeeded());
    }
    let place = |at: usize| {
        let [own, other] = Side::BOTH.map(|side| routes[side].label(pairings[at].states[side]));
        if own == other { own } else { format!("{own} of the first run and {other} of the second") }
    };
    let is_seen = pairings.iter().any(|pairing| pairing.likeness != Likeness::Unknown);
    let mut text = Styled::new(Vec::new());
    text.line(
        BOLD,
        &match found {
            Some(at) => format!("\nThey first differ at {}: {}", place(at), pairings[at].likeness),
            None if is_seen => "\nThey agree wherever both have IR.".into(),
            None => "\nAt no step do both have IR.".into(),
        },
    )?;
    if let Some((at, comparison)) =
        shown.filter(|shown| args.step.is_some() || Some(shown.0) == found)
    {
        (Some(at) != found).then(|| text.line(BOLD, &format!("At {}:", place(at)))).transpose()?;
        write_diff(&mut text, &comparison.diff, CONTEXT)?;
    }
    out.out.write_all(&text.out)?;
    Ok(loaded.succeeded())
}

fn pairing_json(pairing: &Pairing, routes: Sides<&Route>) -> Value {
    let [first, second] = Side::BOTH.map(|side| {
        pairing.moves[side].then(|| json!({ "index": pairing.states[side], "pass": routes[side].step(pairing.states[side]).map(|step| step.name()) }))
    });
    let (status, counts) = match pairing.likeness {
        Likeness::Same => ("same", Default::default()),
        Likeness::SameParts => ("same-parts", Default::default()),
        Likeness::Differs(counts) => ("differs", counts),
        Likeness::Failed(Sides([true, true])) => ("both-fail", Default::default()),
        Likeness::Failed(Sides([true, false])) => ("first-fails", Default::default()),
        Likeness::Failed(_) => ("second-fails", Default::default()),
        Likeness::Unknown => ("unknown", Default::default()),
    };
    counts_json(counts, json!({ "first": first, "second": second, "status": status }))
}
