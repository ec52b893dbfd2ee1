//! Test cascades, in which one process plays every party.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use proofmill_formats::json::to_file;
use proofmill_formats::mix::{self as files, Column, GroupName, Kind, Layout, MAX_ROWS, SETUP};
use proofmill_formats::sink::Sink;
use proofmill_kernels::Group;
use proofmill_kernels::secret::Randomness;
use serde::Deserialize;

use super::cascade::Cascade;
use super::examiner::Examiner;
use super::keys::SecretKey;
use super::request::Plan;
use super::screening::{self, Fault};
use super::{decryption, padding, work};
use crate::job::{Monitor, Options, Session};
use crate::{Error, Recipe, Result};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    mixnet: Kind,
    routers: Option<u32>,
    receivers: Option<u32>,
    senders: Option<usize>,
    width: Option<u32>,
    rsa_bits: Option<u32>,
    /// The number of a step that signs a false output.
    cheat: Option<usize>,
}

fn edit(column: &mut Column, change: impl FnOnce(&mut [u8], usize)) -> Result<()> {
    let mut values = column.read_all()?;
    change(&mut values, column.width());
    *column = Column::new(column.width(), values);
    Ok(())
}

/// Multiplies the first element by g and divides the second by it, which leaves their product as it was.
fn skew(group: &Group, elements: &mut [u8]) {
    let factors = [group.generator(), group.inverse(&group.generator())];
    for (element, factor) in elements.chunks_mut(group.element_bytes()).zip(factors) {
        element.copy_from_slice(&group.multiply(element, &factor));
    }
}

pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let Shape { mixnet: kind, routers, receivers, senders, width, rsa_bits, cheat } = recipe.shape()?;
    let (count, faults, senders) = (recipe.count as usize, recipe.faults as usize, senders.unwrap_or(1));
    let (mut rng, group) = (recipe.rng(), recipe.group.clone().map(GroupName::Named));
    let mut randomness = Randomness::seeded(&mut rng);
    let name = "test cascade".to_owned();
    let plan = Plan { name, kind, routers, receivers, group, rsa_bits, width, minimum: Some(1), ..Plan::default() };
    let rules = plan.rules(randomness.bytes(16).reveal())?;
    let steps = rules.steps();
    let refusals = [
        (count > MAX_ROWS, "a cascade has at most 16,777,216 items"),
        (faults == count, "one item must be without a fault"),
        (
            !(1..=count.min(files::MAX_SENDERS)).contains(&senders),
            "each sender needs an item, and there are at most 99,000",
        ),
        (kind.is_onion() && recipe.seed.is_some(), "onions cannot be seeded: their library draws its own randomness"),
        (
            cheat.is_some_and(|step| !kind.is_proven() || !(1..=steps.len()).contains(&step)),
            "only a step with a proof can cheat",
        ),
    ];
    if let Some((_, why)) = refusals.into_iter().find(|(applies, _)| *applies) {
        return Err(Error::Usage(why.to_owned()));
    }
    let row_bytes = |layout: &Layout| layout.iter().map(|(_, width, _)| width).sum::<usize>();
    let layouts = steps.iter().map(|&party| rules.step_layout(party)).chain([rules.submission_layout()]);
    let mut sink = Sink::create(out, (count * layouts.map(|layout| row_bytes(&layout)).sum::<usize>()) as u64)?;
    let session = Session::local(options.clone(), Arc::clone(monitor))?;

    sink.add(SETUP, &to_file(&rules.setup))?;
    let make = |party| SecretKey::generate(&rules, party, &mut randomness, &session);
    let (secrets, keys): (Vec<_>, Vec<_>) = rules.setup.parties().map(make).collect::<Result<_>>()?;
    rules.setup.parties().zip(&keys).try_for_each(|(party, key)| sink.add(&files::key_path(party), &to_file(key)))?;
    let cascade = Cascade::new(&rules, keys);

    // A faulty input has a false proof. An onion has no proof, and is made a copy of the first, which has no fault.
    let faulty: BTreeSet<usize> =
        rand::seq::index::sample(&mut rng, count - 1, faults).iter().map(|row| row + 1).collect();
    let (mut submissions, mut first_onion) = (Vec::new(), None);
    for index in 0..senders {
        let (sender, rows) = (format!("sender-{index:05}"), index * count / senders..(index + 1) * count / senders);
        let padded = padding::pad(&rules, &Vec::from_iter(rows.clone().map(|row| format!("message {row}"))))?;
        let receiver = 1 + index as u32 % rules.setup.receivers.max(1);
        let mut table = work::submission(&cascade, (&sender, receiver), padded.expose(), &mut randomness, &session)?;
        edit(table.columns.last_mut().expect("a table has columns"), |values, width| {
            let original = first_onion.get_or_insert_with(|| values[..width].to_vec());
            for row in faulty.range(rows.clone()) {
                let value = &mut values[(row - rows.start) * width..][..width];
                if kind.is_onion() { value.copy_from_slice(original) } else { value[width - 1] ^= 1 }
            }
        })?;
        sink.add(&files::submission_path(&sender), &table.to_bytes(&rules.submission_layout())?)?;
        submissions.push((sender, Ok(table)));
    }
    let mut state = screening::gather(&cascade, submissions)?;
    state.list.truncate(rules.list_layout(0).len());
    faulty.iter().for_each(|&row| state.faults[row] = Some(Fault::Unproven));
    let mut names = Vec::from_iter(faulty.iter().map(|&row| state.senders.item(row)));

    let mut examiner = Examiner::new(&rules, &session)?;
    for (number, (&party, key)) in (1..).zip(steps.iter().zip(&secrets)) {
        let (mut table, mut header) = work::step(&cascade, &mut state, (party, key), &mut randomness, &mut examiner)?;
        if cheat == Some(number) {
            // The first b or c. A false decryption is proven afresh, so that only its fold gives it away.
            let (group, m) = (rules.group(), rules.width());
            let column = if rules.decrypts(party) { table.columns.len() - m } else { m };
            edit(&mut table.columns[column], |values, _| skew(group, values))?;
            if rules.decrypts(party) {
                let (shuffled, c) = table.columns.split_at(column);
                let (d, context) = (key.exponent(group), state.context(&cascade, party));
                let list = shuffled.get(..2 * m).unwrap_or(&state.list);
                header.decryption = decryption::prove(group, (&d, &context), (list, c), &mut randomness, &session)?;
            }
            names.push(party.to_string());
        }
        work::sign(&cascade, (party, key), &mut table, &header)?;
        sink.add(&files::step_path(party), &table.to_bytes(&rules.step_layout(party))?)?;
        state = state.after(&cascade, party, &table)?;
    }
    sink.finish()?;
    Ok(names)
}
