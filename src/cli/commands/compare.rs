//! `passwalk compare`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;

use crate::cli::Passed;
use crate::cli::args::Subject;
use crate::cli::diff_text::write_diff;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::debug::compare::{self, Likeness, Pairing};
use crate::diff::{Side, Sides};
use crate::engine::protocol::ViewStyle;
use crate::present::listing::CONTEXT;
use crate::project::second_run;
use crate::session::Workers;
use crate::session::answers::compare::RunComparison;
use crate::text::shortened;
use crate::timeline::Walk;

const NAME_WIDTH: usize = 36;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    #[arg(long, required = true, value_name = "OTHER", allow_hyphen_values = true, help = second_run::SYNTAX)]
    pub with: Vec<String>,
    /// Print the diff at this step of the first run [default: where they first differ]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Compare the generic form
    #[arg(long)]
    pub generic: bool,
    /// Compare locations too
    #[arg(long)]
    pub locations: bool,
}

pub fn run(args: &Args) -> Result<Passed> {
    let subject = &args.subject;
    let mut session = subject.open(Workers::One)?;
    let case = session.only_case()?;
    let (first, loaded) = session.load(case)?;
    output::diagnostics(&first, 0, &loaded);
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
            let [first_step, second_step] = Side::BOTH.map(|side| {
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
                    "{first_step:width$}  {second_step:width$}  {}",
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
        output::json(&RunComparison::new(&pairings, routes))?;
        return Ok(loaded.succeeded());
    }
    let place = |at: usize| {
        let [first_step, second_step] =
            Side::BOTH.map(|side| routes[side].label(pairings[at].states[side]));
        if first_step == second_step {
            first_step
        } else {
            format!("{first_step} of the first run and {second_step} of the second")
        }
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
        shown.filter(|(at, _)| args.step.is_some() || Some(*at) == found)
    {
        (Some(at) != found).then(|| text.line(BOLD, &format!("At {}:", place(at)))).transpose()?;
        write_diff(&mut text, &comparison.diff, CONTEXT)?;
    }
    out.out.write_all(&text.out)?;
    Ok(loaded.succeeded())
}
