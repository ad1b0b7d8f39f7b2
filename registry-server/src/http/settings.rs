//! The calls under `/config` and `/mode`.

use serde_json::{Map, Value, json};

use super::Call;
use super::reply::{Reply, json};
use crate::error::{Code, Result};
use crate::store::{Db, Level, Mode, Normalize, Setting};
use crate::subject::Subject;

/// Confluent's other settings change what a registration means, so ignoring them would mislead.
const UNSUPPORTED: [&str; 7] = [
    "alias",
    "compatibilityGroup",
    "compatibilityPolicy",
    "defaultMetadata",
    "defaultRuleSet",
    "overrideMetadata",
    "overrideRuleSet",
];

pub(super) fn config(call: &Call, scope: &Subject) -> Result<Reply> {
    json(call.store.read(|db| {
        if !inherits(call, scope) {
            require_own_config(db, scope, Code::NoOwnConfig)?;
        }
        describe_config(db, scope)
    })?)
}

pub(super) fn set_config(call: &Call, scope: &Subject) -> Result<Reply> {
    let mut request: Map<String, Value> = call.body()?;
    request.retain(|_, value| !value.is_null());
    if let Some(name) = UNSUPPORTED.iter().find(|&&name| request.contains_key(name)) {
        return Err(Code::NotAllowed.because(format!("the setting {name} is not supported")));
    }
    let level = request.get("compatibility").or(request.get("compatibilityLevel"));
    let normalize = request.get("normalize").map(|value| parse::<Normalize>(value, Code::BadRequest)).transpose()?;
    let level = level.or(normalize.is_none().then_some(&Value::Null));
    let level = level.map(|value| parse::<Level>(value, Code::BadLevel)).transpose()?;
    check_scope(scope)?;
    call.store.write(|db| {
        db.writable(scope)?;
        level.map_or(Ok(()), |level| db.set(scope, level))?;
        normalize.map_or(Ok(()), |normalize| db.set(scope, normalize))
    })?;
    json(request)
}

pub(super) fn delete_config(call: &Call, scope: &Subject) -> Result<Reply> {
    let mut previous = call.store.write(|db| {
        db.writable(scope)?;
        if !scope.name.is_empty() {
            require_own_config(db, scope, Code::NoSubject)?;
        }
        let previous = describe_config(db, scope)?;
        db.unset::<Level>(scope)?;
        db.unset::<Normalize>(scope)?;
        Ok(previous)
    })?;
    // franz-go reads this key here, and Java the other.
    previous["compatibility"] = previous["compatibilityLevel"].clone();
    json(previous)
}

pub(super) fn mode(call: &Call, scope: &Subject) -> Result<Reply> {
    let mode = call
        .store
        .read(|db| if inherits(call, scope) { db.mode(scope) } else { own_mode(db, scope, Code::NoOwnMode) })?;
    json(json!({"mode": mode.as_str()}))
}

pub(super) fn set_mode(call: &Call, scope: &Subject) -> Result<Reply> {
    let mode = parse::<Mode>(&call.body::<Value>()?["mode"], Code::BadMode)?;
    check_scope(scope)?;
    call.store.write(|db| db.set_mode(scope, mode, call.flag("force")))?;
    json(json!({"mode": mode.as_str()}))
}

pub(super) fn delete_mode(call: &Call, scope: &Subject) -> Result<Reply> {
    let previous = call.store.write(|db| {
        let previous = if scope.name.is_empty() { db.effective(scope)? } else { own_mode(db, scope, Code::NoSubject)? };
        db.unset::<Mode>(scope).map(|()| previous)
    })?;
    json(json!({"mode": previous.as_str()}))
}

/// Whether the call is content with a setting that comes from further out.
fn inherits(call: &Call, scope: &Subject) -> bool {
    scope.name.is_empty() || call.flag("defaultToGlobal")
}

fn check_scope(scope: &Subject) -> Result<()> {
    if scope.name.is_empty() { Ok(()) } else { scope.check() }
}

fn require_own_config(db: &Db, scope: &Subject, code: Code) -> Result<()> {
    if db.own::<Level>(scope)?.is_none() && db.own::<Normalize>(scope)?.is_none() {
        return Err(code.because(format!("{} has no compatibility level of its own", scope.describe())));
    }
    Ok(())
}

fn own_mode(db: &Db, scope: &Subject, code: Code) -> Result<Mode> {
    db.own(scope)?.ok_or_else(|| code.because(format!("{} has no mode of its own", scope.describe())))
}

fn describe_config(db: &Db, scope: &Subject) -> Result<Value> {
    let mut config = json!({"compatibilityLevel": db.effective::<Level>(scope)?.as_str()});
    if let Normalize(true) = db.effective(scope)? {
        config["normalize"] = true.into();
    }
    Ok(config)
}

fn parse<S: Setting>(value: &Value, code: Code) -> Result<S> {
    S::parse(value.as_str().unwrap_or(&value.to_string())).ok_or_else(|| {
        let choices: Vec<_> = S::VALUES.iter().map(|&(_, name)| name).collect();
        code.because(format!("{} must be one of {}, not {value}", S::NAME, choices.join(", ")))
    })
}
