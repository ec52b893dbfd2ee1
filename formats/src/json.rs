//! Strict JSON: no key twice in an object, a bounded number of values, and errors that say where.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The longest id or label. Ids are repeated in every failure that concerns them.
pub const MAX_LABEL_BYTES: usize = 512;

/// The content of a file that holds one of our own documents.
pub fn to_file(document: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(document).expect("the documents have only strings as keys");
    bytes.push(b'\n');
    bytes
}

/// What is wrong with a document, and where in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flaw {
    place: String,
    cause: String,
}

impl Flaw {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { place: String::new(), cause: cause.to_string() }
    }

    pub(crate) fn within(mut self, step: fmt::Arguments) -> Self {
        self.place.insert_str(0, &step.to_string());
        self
    }

    /// The flaw as an error that ends the run.
    pub fn in_file(self, path: &str) -> crate::Error {
        crate::Error::Malformed { path: path.to_owned(), cause: self.to_string() }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.place.trim_start_matches('.') {
            "" => f.write_str(&self.cause),
            place => write!(f, "{place}: {}", self.cause),
        }
    }
}

pub type Read<T> = Result<T, Flaw>;

/// A parsed value that borrows its strings from the file.
#[derive(Debug)]
pub enum Json<'a> {
    Null,
    Bool(bool),
    Integer(u64),
    /// Any other number: negative, fractional or too large.
    Other(f64),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

/// The text of a JSON file, without its byte-order mark.
pub fn text(bytes: &[u8]) -> Read<&str> {
    let text = str::from_utf8(bytes).map_err(|error| Flaw::new(format_args!("the file is not UTF-8 text: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// How often a byte occurs. Sums in bytes let the compiler use whole vectors.
pub(crate) fn count(bytes: &[u8], wanted: u8) -> usize {
    let sum = |part: &[u8]| part.iter().fold(0u8, |sum, &byte| sum.wrapping_add(u8::from(byte == wanted)));
    bytes.chunks(192).map(|part| usize::from(sum(part))).sum()
}

/// A document as a type that serde describes, under the same rules as [`Json::parse`].
pub fn typed<T: DeserializeOwned>(bytes: &[u8], max_values: usize) -> Read<T> {
    Json::parse(bytes, max_values)?;
    serde_json::from_str(text(bytes)?).map_err(syntax)
}

/// A large document as a type that serde describes, in one pass. An item of a list can take far more memory than its
/// text, so the items are bounded first, by the commas between them.
pub(crate) fn lists<'a, T: Deserialize<'a>>(bytes: &'a [u8], max_items: usize) -> Read<T> {
    if count(bytes, b',') >= max_items {
        return Err(Flaw::new(format_args!("more than the limit of {max_items} values")));
    }
    serde_json::from_str(text(bytes)?).map_err(syntax)
}

pub(crate) fn syntax(error: serde_json::Error) -> Flaw {
    if error.is_eof() { Flaw::new(format_args!("the file is truncated: {error}")) } else { Flaw::new(error) }
}

impl<'a> Json<'a> {
    /// Parses a document of at most `max_values` values, nested at most 127 deep.
    pub fn parse(bytes: &'a [u8], max_values: usize) -> Read<Self> {
        let mut parser = serde_json::Deserializer::from_str(text(bytes)?);
        let json = Builder { values: &Cell::new(0), max_values }.deserialize(&mut parser).map_err(syntax)?;
        parser.end().map_err(syntax)?;
        Ok(json)
    }

    fn expected<T>(&self, what: &str) -> Read<T> {
        let found = match self {
            Json::Null => "null",
            Json::Bool(_) => "true or false",
            Json::Integer(_) | Json::Other(_) => "a number",
            Json::Text(_) => "a string",
            Json::List(_) => "a list",
            Json::Object(_) => "an object",
        };
        Err(Flaw::new(format_args!("expected {what}, found {found}")))
    }

    /// Reads a field that may be absent or null.
    pub fn optional<'s, T>(&'s self, key: &str, read: impl FnOnce(&'s Self) -> Read<T>) -> Read<Option<T>> {
        let Json::Object(fields) = self else { return self.expected("an object") };
        match fields.iter().find(|(name, _)| name == key) {
            None | Some((_, Json::Null)) => Ok(None),
            Some((_, value)) => read(value).map(Some).map_err(|flaw| flaw.within(format_args!(".{key}"))),
        }
    }

    pub fn field<'s, T>(&'s self, key: &str, read: impl FnOnce(&'s Self) -> Read<T>) -> Read<T> {
        self.optional(key, read)?.ok_or_else(|| Flaw::new(format_args!("\"{key}\" is missing")))
    }

    pub fn has(&self, key: &str) -> bool {
        matches!(self.optional(key, |_| Ok(())), Ok(Some(())))
    }

    /// Reads each item of a list.
    pub fn items<'s, T>(&'s self, mut read: impl FnMut(&'s Self) -> Read<T>) -> Read<Vec<T>> {
        let Json::List(items) = self else { return self.expected("a list") };
        let each = items.iter().enumerate();
        each.map(|(index, item)| read(item).map_err(|flaw| flaw.within(format_args!("[{index}]")))).collect()
    }

    /// The same for a list that must have `count` items. `read` also gets the index.
    pub fn exactly<'s, T>(&'s self, count: usize, mut read: impl FnMut(usize, &'s Self) -> Read<T>) -> Read<Vec<T>> {
        if let Json::List(items) = self
            && items.len() != count
        {
            return Err(Flaw::new(format_args!("expected {count} items, found {}", items.len())));
        }
        let mut indices = 0..;
        self.items(|item| read(indices.next().unwrap_or_default(), item))
    }

    /// Reads each value of an object, with its key.
    pub fn entries<T>(&self, mut read: impl FnMut(&str, &Self) -> Read<T>) -> Read<Vec<T>> {
        let Json::Object(fields) = self else { return self.expected("an object") };
        let entry = |(key, value): &(Cow<str>, Self)| {
            read(short(key)?, value).map_err(|flaw| flaw.within(format_args!(".{key}")))
        };
        fields.iter().map(entry).collect()
    }

    pub fn text(&self) -> Read<&str> {
        if let Json::Text(text) = self { Ok(text) } else { self.expected("a string") }
    }

    pub fn label(&self) -> Read<String> {
        short(self.text()?).map(str::to_owned)
    }

    /// Free text for a report, cut to a line or two.
    pub fn caption(&self) -> Read<String> {
        Ok(self.text()?.chars().take(200).collect())
    }

    pub fn flag(&self) -> Read<bool> {
        if let Json::Bool(flag) = self { Ok(*flag) } else { self.expected("true or false") }
    }

    pub fn integer<T: TryFrom<u64>>(&self) -> Read<T> {
        let out_of_range = |number: &dyn fmt::Debug| Flaw::new(format_args!("the number {number:?} is out of range"));
        match self {
            Json::Integer(number) => T::try_from(*number).map_err(|_| out_of_range(number)),
            Json::Other(number) if (0.0..1e15).contains(number) => {
                Err(Flaw::new(format_args!("expected a whole number without a point, found {number:?}")))
            }
            Json::Other(number) => Err(out_of_range(number)),
            _ => self.expected("a whole number"),
        }
    }
}

/// Refuses a label that is too long.
pub(crate) fn short(label: &str) -> Read<&str> {
    if label.len() > MAX_LABEL_BYTES {
        return Err(Flaw::new(format_args!("an id is longer than the limit of {MAX_LABEL_BYTES} bytes")));
    }
    Ok(label)
}

#[derive(Clone, Copy)]
struct Builder<'b> {
    values: &'b Cell<usize>,
    max_values: usize,
}

impl<'a> DeserializeSeed<'a> for Builder<'_> {
    type Value = Json<'a>;

    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> Result<Json<'a>, D::Error> {
        self.values.set(self.values.get() + 1);
        if self.values.get() > self.max_values {
            return Err(de::Error::custom(format_args!("more than the limit of {} values", self.max_values)));
        }
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Builder<'_> {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json<'a>, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'a>, E> {
        Ok(Json::Integer(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json<'a>, E> {
        Ok(Json::Other(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json<'a>, E> {
        Ok(Json::Other(number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Json<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Json<'a>, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = object.next_entry_seed(self, self)? {
            let Json::Text(key) = key else { return Err(de::Error::custom("a key is not a string")) };
            fields.push((key, value));
        }
        refuse_repeats(fields.iter().map(|(key, _)| key.as_ref()).collect())?;
        Ok(Json::Object(fields))
    }
}

fn refuse_repeats<E: de::Error>(mut keys: Vec<&str>) -> Result<(), E> {
    keys.sort_unstable();
    let repeated = keys.windows(2).find(|pair| pair[0] == pair[1]);
    repeated.map_or(Ok(()), |pair| Err(E::custom(format_args!("the key \"{:.80}\" is repeated", pair[0]))))
}

/// The fields of a small object, each with its value's text: for numbers that no machine type holds.
pub(crate) fn raw_fields(text: &str) -> Read<Vec<(String, &RawValue)>> {
    const MAX_FIELDS: usize = 1024;
    struct Fields;

    impl<'a> Visitor<'a> for Fields {
        type Value = Vec<(String, &'a RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
            let fields = std::iter::from_fn(|| object.next_entry().transpose()).take(MAX_FIELDS + 1);
            let fields: Self::Value = fields.collect::<Result<_, _>>()?;
            if fields.len() > MAX_FIELDS {
                return Err(de::Error::custom(format_args!("more than the limit of {MAX_FIELDS} fields")));
            }
            refuse_repeats(fields.iter().map(|(key, _)| key.as_str()).collect())?;
            Ok(fields)
        }
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    let fields = de::Deserializer::deserialize_map(&mut parser, Fields).map_err(syntax)?;
    parser.end().map(|()| fields).map_err(syntax)
}
