//! What one namespace's app can do to another's.

use outrigger_model::access::*;
use outrigger_model::*;
use outrigger_state::*;

fn fleet(level: FeatureLevel) -> Fleet {
    let snapshot = [&[2], include_str!("fixtures/format-2-small-snapshot.json").as_bytes()].concat();
    Fleet { feature_level: level, ..decode_fleet(&snapshot).unwrap() }
}

fn commit(fleet: &mut Fleet, index: u64, change: Change) -> Result<(), Rejection> {
    apply(fleet, index, 7, Command { time: WallTime(0), actor: "test".into(), request_id: None, change })
}

fn id(text: &str) -> AppId {
    text.parse().unwrap()
}

/// A copy of `demo/web` under another name.
fn declare(fleet: &mut Fleet, app: &str, hostname: &str) -> Result<(), Rejection> {
    let web = &fleet.apps[&id("demo/web")];
    let mut spec = web.spec.clone();
    spec.routes.truncate(1);
    spec.routes[0].hostname = hostname.parse().unwrap();
    let objects = Revision::unsealed(web.revision.clone());
    let declaration = Declaration::PutApp { id: id(app), origin: web.origin.clone(), spec, objects };
    commit(fleet, 100, Change::Declare { source: fleet.source.clone().unwrap(), declaration })
}

#[test]
fn an_order_for_one_app_spoils_no_decision_about_another() {
    let cases = [
        (FeatureLevel::KEEPS_DATA, Some(id("tenant/a")), false),
        (FeatureLevel::KEEPS_DATA, None, true),
        (FeatureLevel::default(), Some(id("tenant/a")), true),
    ];
    for (level, frozen, concerns_web) in cases {
        let mut fleet = fleet(level);
        declare(&mut fleet, "tenant/a", "a.global.test").unwrap();
        let control = Control::Hold(HoldKind::Freeze(frozen));
        commit(&mut fleet, 101, Change::Control { control, reason: String::new() }).unwrap();
        assert_eq!(fleet.apps[&id("tenant/a")].version, 101);
        assert_eq!(fleet.apps[&id("demo/web")].version == 101, concerns_web);
    }
}

#[test]
fn a_name_below_a_wildcard_is_kept_for_that_namespace() {
    let mut fleet = fleet(FeatureLevel::KEEPS_DATA);
    declare(&mut fleet, "tenant/early", "early.shop.global.test").unwrap();
    declare(&mut fleet, "shop/all", "*.shop.global.test").unwrap();
    for name in ["pay.shop.global.test", "a.b.shop.global.test", "*.b.shop.global.test"] {
        let refusal = declare(&mut fleet, "tenant/thief", name).unwrap_err();
        assert!(refusal.to_string().contains("shop/all"), "{refusal}");
    }
    declare(&mut fleet, "shop/pay", "pay.shop.global.test").unwrap();
    declare(&mut fleet, "tenant/early", "early.shop.global.test").unwrap();
    declare(&mut fleet, "tenant/apex", "shop.global.test").unwrap();
}

#[test]
fn nobody_is_let_in_while_the_keys_are_being_replaced() {
    let mut fleet = fleet(FeatureLevel::KEEPS_DATA);
    let user = User { rights: Rights::ALL, key_fingerprint: "key".into() };
    let entries = [
        AdminChange::Access(AccessChange::AddUser("thief".into(), user)).into(),
        Change::IssueToken { hash: "hash".into(), cluster: "new-1".parse().unwrap(), expires: WallTime(1) },
    ];
    for (is_closed, expected) in [(true, Err(Rejection::KeysBeingReplaced)), (false, Ok(()))] {
        std::sync::Arc::make_mut(&mut fleet.security.access).is_closed = is_closed;
        for entry in &entries {
            assert_eq!(commit(&mut fleet, 101, entry.clone()), expected);
        }
    }
}
