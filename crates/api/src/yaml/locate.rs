//! Finds the line of a field, for an error about it.

use serde_saphyr::granit_parser::Event;

use super::tree::parser;

/// The line of `path`, such as `spec.routes[0].ttl`, in the document that starts on line `start`. For a
/// field that is not there, that of its nearest parent.
pub fn line_of(text: &str, start: usize, path: &str) -> Option<usize> {
    let mut events = parser(text).map_while(Result::ok).map(|(event, span)| (event, span.start.line()));
    let is_root = |event: &Event<'_>| matches!(event, Event::MappingStart(..));
    let (mut node, mut line) = events.find(|(event, line)| *line >= start && is_root(event))?;
    for step in path.split(['.', '[']).filter(|step| !step.is_empty()) {
        let child = match (&node, step.strip_suffix(']')) {
            (Event::MappingStart(..), None) => field(&mut events, step),
            (Event::SequenceStart(..), Some(index)) => item(&mut events, index.parse().ok()?),
            _ => None,
        };
        let Some(child) = child else { break };
        (node, line) = child;
    }
    Some(line)
}

type Placed<'text> = (Event<'text>, usize);

/// The start of its value, with the line of its key.
fn field<'text>(events: &mut impl Iterator<Item = Placed<'text>>, name: &str) -> Option<Placed<'text>> {
    loop {
        let (key, line) = events.next().filter(|(event, _)| !matches!(event, Event::MappingEnd))?;
        skip(events, &key)?;
        let (value, _) = events.next()?;
        if matches!(&key, Event::Scalar(text, ..) if text == name) {
            return Some((value, line));
        }
        skip(events, &value)?;
    }
}

fn item<'text>(events: &mut impl Iterator<Item = Placed<'text>>, mut index: usize) -> Option<Placed<'text>> {
    loop {
        let item = events.next().filter(|(event, _)| !matches!(event, Event::SequenceEnd))?;
        let Some(left) = index.checked_sub(1) else { return Some(item) };
        skip(events, &item.0)?;
        index = left;
    }
}

/// Passes over the rest of the node that `first` began.
fn skip<'text>(events: &mut impl Iterator<Item = Placed<'text>>, first: &Event<'_>) -> Option<()> {
    let step = |event: &Event<'_>| match event {
        Event::MappingStart(..) | Event::SequenceStart(..) => 1,
        Event::MappingEnd | Event::SequenceEnd => -1,
        _ => 0,
    };
    let mut depth = step(first);
    while depth > 0 {
        depth += step(&events.next()?.0);
    }
    Some(())
}
