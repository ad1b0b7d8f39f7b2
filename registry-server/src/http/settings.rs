//! The calls under `/config` and `/mode`.

use serde_json::{Map, Value, json};

use super::Call;
use super::response::{JsonBody, json};
use crate::error::{ErrorCode, Result};
use crate::format::Policy;
use crate::store::{Compatibility, Db, Mode, Normalize, Setting};
use crate::subject::Subject;

/// Confluent's other settings change what a registration means, so ignoring them would mislead.
const UNSUPPORTED: [&str; 6] =
    ["alias", "compatibilityGroup", "defaultMetadata", "defaultRuleSet", "overrideMetadata", "overrideRuleSet"];

pub(super) fn config(call: &Call, scope: &Subject) -> Result<JsonBody> {
    json(call.store.read(|db| {
        if !inherits(call, scope) {
            require_own_config(db, scope, ErrorCode::NoOwnConfig)?;
        }
        describe_config(db, scope)
    })?)
}

pub(super) fn set_config(call: &Call, scope: &Subject) -> Result<JsonBody> {
    let mut request: Map<String, Value> = call.body()?;
    request.retain(|_, value| !value.is_null());
    if let Some(name) = UNSUPPORTED.iter().find(|&&name| request.contains_key(name)) {
        return Err(ErrorCode::NotAllowed.with_message(format!("the setting {name} is not supported")));
    }
    let level = request.get("compatibility").or(request.get("compatibilityLevel"));
    let (policy, normalize) = (optional::<Policy>(&request)?, optional::<Normalize>(&request)?);
    let level = level.or((policy.is_none() && normalize.is_none()).then_some(&Value::Null));
    let level = level.map(|value| parse::<Compatibility>(value, ErrorCode::BadLevel)).transpose()?;
    check_scope(scope)?;
    call.store.write(|db| {
        db.writable(scope)?;
        level.map_or(Ok(()), |level| db.set(scope, level))?;
        policy.map_or(Ok(()), |policy| db.set(scope, policy))?;
        normalize.map_or(Ok(()), |normalize| db.set(scope, normalize))
    })?;
    json(request)
}

pub(super) fn delete_config(call: &Call, scope: &Subject) -> Result<JsonBody> {
    let mut previous = call.store.write(|db| {
        db.writable(scope)?;
        if !scope.name.is_empty() {
            require_own_config(db, scope, ErrorCode::NoSubject)?;
        }
        let previous = describe_config(db, scope)?;
        db.unset::<Compatibility>(scope)?;
        db.unset::<Policy>(scope)?;
        db.unset::<Normalize>(scope)?;
        Ok(previous)
    })?;
    // franz-go reads this key here, and Java the other.
    previous["compatibility"] = previous["compatibilityLevel"].clone();
    json(previous)
}

pub(super) fn mode(call: &Call, scope: &Subject) -> Result<JsonBody> {
    let mode = call
        .store
        .read(|db| if inherits(call, scope) { db.mode(scope) } else { own_mode(db, scope, ErrorCode::NoOwnMode) })?;
    json(json!({"mode": mode.as_str()}))
}

pub(super) fn set_mode(call: &Call, scope: &Subject) -> Result<JsonBody> {
    let mode = parse::<Mode>(&call.body::<Value>()?["mode"], ErrorCode::BadMode)?;
    check_scope(scope)?;
    call.store.write(|db| db.set_mode(scope, mode, call.flag("force")))?;
    json(json!({"mode": mode.as_str()}))
}

pub(super) fn delete_mode(call: &Call, scope: &Subject) -> Result<JsonBody> {
    let previous = call.store.write(|db| {
        let previous =
            if scope.name.is_empty() { db.effective(scope)? } else { own_mode(db, scope, ErrorCode::NoSubject)? };
        db.unset::<Mode>(scope).map(|()| previous)
    })?;
    json(json!({"mode": previous.as_str()}))
}

/// Whether the call accepts a setting that is inherited from the context or the registry.
fn inherits(call: &Call, scope: &Subject) -> bool {
    scope.name.is_empty() || call.flag("defaultToGlobal")
}

fn check_scope(scope: &Subject) -> Result<()> {
    if scope.name.is_empty() { Ok(()) } else { scope.check() }
}

fn require_own_config(db: &Db, scope: &Subject, code: ErrorCode) -> Result<()> {
    if db.own::<Compatibility>(scope)?.is_none()
        && db.own::<Policy>(scope)?.is_none()
        && db.own::<Normalize>(scope)?.is_none()
    {
        return Err(code.with_message(format!("{} has no compatibility level of its own", scope.describe())));
    }
    Ok(())
}

fn own_mode(db: &Db, scope: &Subject, code: ErrorCode) -> Result<Mode> {
    db.own(scope)?.ok_or_else(|| code.with_message(format!("{} has no mode of its own", scope.describe())))
}

fn describe_config(db: &Db, scope: &Subject) -> Result<Value> {
    let mut config = json!({"compatibilityLevel": db.effective::<Compatibility>(scope)?.as_str()});
    // A default is shown only where it is set, since there it may override what is inherited.
    let policy: Policy = db.effective(scope)?;
    if policy == Policy::Lenient || db.own::<Policy>(scope)?.is_some() {
        config[Policy::NAME] = policy.as_str().into();
    }
    let Normalize(normalize) = db.effective(scope)?;
    if normalize || db.own::<Normalize>(scope)?.is_some() {
        config["normalize"] = normalize.into();
    }
    Ok(config)
}

fn optional<S: Setting>(request: &Map<String, Value>) -> Result<Option<S>> {
    request.get(S::NAME).map(|value| parse(value, ErrorCode::BadRequest)).transpose()
}

fn parse<S: Setting>(value: &Value, code: ErrorCode) -> Result<S> {
    S::parse(value.as_str().unwrap_or(&value.to_string())).ok_or_else(|| {
        let choices: Vec<_> = S::VALUES.iter().map(|&(_, name)| name).collect();
        code.with_message(format!("{} must be one of {}, not {value}", S::NAME, choices.join(", ")))
    })
}
