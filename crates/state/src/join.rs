//! Tokens, and binding a cluster's name to its agent's key and its `kube-system` UID.

use std::sync::Arc;

use outrigger_model::{Agent, ClusterName, EventKind, Fleet, Link, Note, Token, WallTime};

use crate::{Rejection, access::replace_key};

const MAX_TOKENS: usize = 10_000;

pub fn issue_token(
    fleet: &mut Fleet,
    now: WallTime,
    hash: String,
    cluster: ClusterName,
    expires: WallTime,
) -> Result<Vec<Note>, Rejection> {
    if fleet.security.tokens.values().filter(|token| token.expires > now).count() >= MAX_TOKENS {
        return Err(Rejection::TooManyTokens);
    }
    fleet.security.tokens.retain(|_, token| token.expires > now);
    let note = Note::new(EventKind::TokenIssued, format!("made a token for {cluster}")).cluster(&cluster);
    // A token that is issued again stays spent.
    fleet.security.tokens.entry(hash).or_insert_with(|| Arc::new(Token { cluster, expires, spent_by: None }));
    Ok(vec![note])
}

pub fn check_join(
    fleet: &Fleet,
    now: WallTime,
    token_hash: &str,
    cluster: &ClusterName,
    key_fingerprint: &str,
    cluster_uid: &str,
) -> Result<(), Rejection> {
    let bad_token =
        |problem: &str| Err(Rejection::BadToken { cluster: cluster.clone(), problem: problem.to_owned() });
    let bound = fleet.agents.get(cluster);
    match fleet.security.tokens.get(token_hash).filter(|token| token.cluster == *cluster) {
        None => return bad_token("is wrong or has expired"),
        Some(token) if token.expires <= now => return bad_token("has expired"),
        Some(token) if token.spent_by.is_some() => {
            let is_retry = token.spent_by.as_deref() == Some(key_fingerprint)
                && bound.is_some_and(|agent| agent.key_fingerprint == key_fingerprint);
            if !is_retry {
                return bad_token("has already been used");
            }
        }
        Some(_) => {}
    }
    if bound.is_some_and(|agent| agent.cluster_uid != cluster_uid) {
        return Err(Rejection::NameTaken(cluster.clone()));
    }
    match fleet.agents.iter().find(|(name, agent)| *name != cluster && agent.cluster_uid == cluster_uid) {
        Some((name, _)) => Err(Rejection::AlreadyJoined(name.clone())),
        None => Ok(()),
    }
}

pub fn join(
    fleet: &mut Fleet,
    now: WallTime,
    token_hash: &str,
    cluster: ClusterName,
    key_fingerprint: String,
    cluster_uid: String,
) -> Result<Vec<Note>, Rejection> {
    check_join(fleet, now, token_hash, &cluster, &key_fingerprint, &cluster_uid)?;
    let Some(token) = fleet.security.tokens.get_mut(token_hash).filter(|token| token.spent_by.is_none())
    else {
        return Ok(Vec::new());
    };
    Arc::make_mut(token).spent_by = Some(key_fingerprint.clone());
    let note = Note::new(EventKind::Joined, format!("{cluster} joined")).cluster(&cluster);
    let link = fleet.agents.get(&cluster).map_or(Link::NotJoined, |agent| agent.link);
    let old_key = fleet.agents.get(&cluster).map(|agent| agent.key_fingerprint.clone());
    replace_key(fleet, old_key.as_deref(), Some(&key_fingerprint));
    fleet.agents.insert(cluster, Arc::new(Agent { key_fingerprint, cluster_uid, link }));
    Ok(vec![note])
}
