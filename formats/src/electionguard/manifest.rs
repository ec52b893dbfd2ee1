//! The manifest: the contests, and which of them each ballot style has.

use chrono::{DateTime, NaiveDateTime};
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};

use super::MAX_VALUES;
use crate::json::{self, Read};

/// What checking a ballot needs from the manifest, in every dialect.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub election_scope_id: String,
    pub contests: Vec<Contest>,
    pub ballot_styles: Vec<Style>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contest {
    pub object_id: String,
    pub sequence_order: u32,
    pub electoral_district_id: String,
    pub number_elected: u32,
    pub votes_allowed: Option<u32>,
    pub option_selection_limit: Option<u32>,
    pub ballot_selections: Vec<Selection>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Selection {
    pub object_id: String,
    pub sequence_order: u32,
    pub candidate_id: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Style {
    pub object_id: String,
    pub geopolitical_unit_ids: Option<Vec<String>>,
    pub party_ids: Option<Vec<String>>,
    pub image_uri: Option<String>,
}

impl Manifest {
    pub fn read(bytes: &[u8]) -> Read<Self> {
        let manifest: Self = json::typed(bytes, MAX_VALUES)?;
        for contest in &manifest.contests {
            json::short(&contest.object_id)?;
            contest.ballot_selections.iter().try_for_each(|selection| json::short(&selection.object_id).map(drop))?;
        }
        Ok(manifest)
    }
}

/// The rest of what the manifest hash of the 1.x dialects covers. Its contests are those of [`Manifest`].
#[derive(Debug, Deserialize)]
pub struct Wording {
    #[serde(rename = "type")]
    pub kind: String,
    /// In UTC, as `2020-03-01T13:00:00Z`.
    #[serde(deserialize_with = "utc")]
    pub start_date: String,
    #[serde(deserialize_with = "utc")]
    pub end_date: String,
    pub name: Option<Text>,
    pub contact_information: Option<Contact>,
    pub geopolitical_units: Vec<Unit>,
    pub parties: Option<Vec<Party>>,
    pub contests: Vec<ContestWording>,
}

#[derive(Debug, Deserialize)]
pub struct ContestWording {
    pub vote_variation: String,
    pub name: Option<String>,
    pub ballot_title: Option<Text>,
    pub ballot_subtitle: Option<Text>,
}

#[derive(Debug, Deserialize)]
pub struct Text {
    pub text: Option<Vec<Translation>>,
}

#[derive(Debug, Deserialize)]
pub struct Translation {
    pub value: String,
    pub language: String,
}

#[derive(Debug, Deserialize)]
pub struct Contact {
    pub name: Option<String>,
    pub address_line: Option<Vec<String>>,
    pub email: Option<Vec<Annotated>>,
    pub phone: Option<Vec<Annotated>>,
}

#[derive(Debug, Deserialize)]
pub struct Annotated {
    pub annotation: String,
    pub value: String,
}

#[derive(Debug, Deserialize)]
pub struct Unit {
    pub object_id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub contact_information: Option<Contact>,
}

#[derive(Debug, Deserialize)]
pub struct Party {
    pub object_id: String,
    pub name: Option<Text>,
    pub abbreviation: Option<String>,
    pub color: Option<String>,
    pub logo_uri: Option<String>,
}

impl Wording {
    pub fn read(bytes: &[u8]) -> Read<Self> {
        json::typed(bytes, MAX_VALUES)
    }
}

/// A time without an offset is taken as UTC, and fractions of a second are dropped, as the writers do.
fn utc<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    let time = DateTime::parse_from_rfc3339(&text).map(|time| time.naive_utc()).or(text.parse::<NaiveDateTime>());
    let time = time
        .map_err(|_| D::Error::custom(format_args!("\"{text:.80}\" is not a time like 2026-11-03T20:00:00+01:00")))?;
    Ok(time.format("%Y-%m-%dT%H:%M:%SZ").to_string())
}
