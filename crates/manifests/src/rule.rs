//! Users' health rules, in CEL. The interpreter has no limit on cost, so a rule's form is limited instead.

use std::thread;

use cel::{
    Context, ExecutionError, IdedExpr, Program,
    common::ast::{EntryExpr, Expr, IdedEntryExpr},
};
use serde_json::Value;

const MAX_BYTES: usize = 1024;
/// Nested, they multiply. In a row, each can grow what the one before made.
const MAX_LOOPS: usize = 3;
const MAX_NESTED_LOOPS: usize = 2;
/// The parser and the interpreter recurse, with large frames.
const STACK_BYTES: usize = 64 << 20;

pub fn check_rule(rule: &str) -> Result<(), String> {
    apart(|| compile(rule).map(drop))
}

/// A field that is not there yet makes it false.
pub fn evaluate_rule(rule: &str, object: &Value) -> Result<bool, String> {
    apart(|| {
        let mut context = Context::default();
        context.add_variable_from_value("self", convert(object));
        match compile(rule)?.execute(&context) {
            Ok(cel::Value::Bool(outcome)) => Ok(outcome),
            Ok(_) => Err("it gives neither true nor false".to_owned()),
            Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)) => Ok(false),
            Err(error) => Err(brief(&error.to_string())),
        }
    })
}

/// On a thread of its own, which also turns a panic into an error.
fn apart<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        worker
            .map_err(|error| error.to_string())?
            .join()
            .unwrap_or_else(|_| Err("it cannot be read as CEL".into()))
    })
}

fn brief(message: &str) -> String {
    message.lines().next().unwrap_or_default().chars().take(160).collect()
}

fn compile(rule: &str) -> Result<Program, String> {
    if rule.len() > MAX_BYTES {
        return Err(format!("it is over {MAX_BYTES} bytes long"));
    }
    let program = Program::compile(rule).map_err(|errors| brief(&errors.to_string()))?;
    if !program.references().has_variable("self") && !matches!(program.expression().expr, Expr::Literal(_)) {
        return Err("it does not look at the object, which is `self`".to_owned());
    }
    let mut loops = 0;
    if nesting(program.expression(), &mut loops) > MAX_NESTED_LOOPS || loops > MAX_LOOPS {
        return Err(format!(
            "it may have {MAX_LOOPS} loops such as `all` or `filter`, {MAX_NESTED_LOOPS} deep"
        ));
    }
    Ok(program)
}

fn nesting(expression: &IdedExpr, loops: &mut usize) -> usize {
    fn of_entries(entries: &[IdedEntryExpr]) -> Vec<&IdedExpr> {
        let parts = entries.iter().map(|entry| match &entry.expr {
            EntryExpr::StructField(field) => vec![&field.value],
            EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
        });
        parts.flatten().collect()
    }
    let parts = match &expression.expr {
        Expr::Comprehension(each) => {
            *loops += 1;
            return nesting(&each.iter_range, loops).max(1 + nesting(&each.loop_step, loops));
        }
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => of_entries(&map.entries),
        Expr::Struct(fields) => of_entries(&fields.entries),
        Expr::Select(select) => vec![&*select.operand],
        _ => Vec::new(),
    };
    parts.into_iter().map(|part| nesting(part, loops)).max().unwrap_or(0)
}

/// Whole numbers become `int`, as they do in a CRD's rules.
fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or(0.0).into(), Into::into)
        }
        Value::String(text) => text.clone().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(convert)).into(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), convert(field)));
            std::collections::HashMap::<_, _>::from_iter(fields).into()
        }
    }
}
