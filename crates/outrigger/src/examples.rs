//! The examples in `--help`, the README, `docs/` and `deploy/examples/` are ones that this binary takes.

use std::{fs, path::PathBuf};

use clap::{CommandFactory, Parser, error::ErrorKind};
use outrigger_api::{read_found, validate};

use crate::Cli;

/// Each file's name and text.
fn files_in(folder: &str) -> Vec<(String, String)> {
    let folder = PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), "../..", folder]);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|found| found == "md" || found == "yaml"));
    paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (name, text) in [files_in("."), files_in("docs")].concat() {
        let fenced = text.split("```").skip(1).step_by(2);
        found.extend(
            fenced.filter_map(|block| Some((name.clone(), block.strip_prefix(language)?.to_owned()))),
        );
    }
    found
}

/// Returns how many calls of `outrigger` the script has.
fn check_commands(place: &str, script: &str) -> usize {
    let mut script = script.replace("\\\n", " ").replace("$region", "eu");
    for region in ["eu", "us", "ap"] {
        script = script.replace(&format!("$(hub_address {region})"), &format!("{region}.test:7400"));
    }
    let commands = script.split(['\n', '|', '&']).filter(|command| command.trim().starts_with("outrigger "));
    let check = |command: &&str| {
        let words = command.split_whitespace().take_while(|word| !["#", ">"].contains(word));
        match Cli::try_parse_from(words) {
            Err(error) if error.kind() != ErrorKind::DisplayHelp => panic!("{place}: {command}: {error}"),
            _ => {}
        }
    };
    commands.inspect(check).count()
}

fn check_help(command: &clap::Command) {
    let name = command.get_name();
    assert!(command.get_about().is_some(), "{name} has no description");
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let examples = help.lines().filter_map(|line| Some(&line[line.find("outrigger ")?..]));
    assert!(
        examples.map(|example| check_commands(name, example)).sum::<usize>() > 0,
        "{name} has no example"
    );
    command.get_subcommands().for_each(check_help);
}

#[test]
fn every_command_has_examples_that_parse() {
    Cli::command().debug_assert();
    check_help(&Cli::command());
}

#[test]
fn every_command_in_the_docs_parses() {
    let count: usize = blocks("sh").iter().map(|(name, script)| check_commands(name, script)).sum();
    assert!(count > 20, "only {count} were found");
}

/// A block that starts at `spec:` is part of a GlobalApp, whose objects are elsewhere.
#[test]
fn every_resource_in_the_docs_and_the_examples_is_valid() {
    const HEAD: &str = "apiVersion: outrigger.dev/v1alpha1\nkind: GlobalApp\nmetadata: {name: a}\n";
    let examples = [blocks("yaml\n"), files_in("deploy/examples")].concat();
    assert!(examples.len() > 5, "only {} were found", examples.len());
    for (name, text) in examples {
        let whole = |rest| format!("{HEAD}spec:\n  manifestsFrom: [{{configMapRef: {{name: a}}}}]\n{rest}");
        let text = text.strip_prefix("spec:\n").map_or(text.clone(), whole);
        let outcome = validate(&read_found(&name, text.as_bytes()).unwrap(), "default");
        assert!(outcome.errors.is_empty() && !outcome.valid.is_empty(), "{name}: {outcome:?}\n{text}");
    }
}
