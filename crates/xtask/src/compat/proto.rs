//! The facts of `proto/`. Names count as well as numbers, since JSON clients and generated code use them.

use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet, field_descriptor_proto::Label};

use super::Facts;

pub fn facts(descriptors: &FileDescriptorSet) -> Facts {
    let mut facts = Facts::new();
    for file in descriptors.file.iter().filter(|file| !file.package().starts_with("google.")) {
        let package = file.package();
        add_types(&mut facts, package, &file.message_type, &file.enum_type);
        for service in &file.service {
            for call in &service.method {
                let stream = |is_streamed| if is_streamed { "stream " } else { "" };
                let (input, output) = (stream(call.client_streaming()), stream(call.server_streaming()));
                let shape =
                    format!("rpc ({input}{}) returns ({output}{})", call.input_type(), call.output_type());
                facts.insert(format!("{package}.{}/{}", service.name(), call.name()), shape.into());
            }
        }
    }
    facts
}

fn add_types(facts: &mut Facts, scope: &str, messages: &[DescriptorProto], enums: &[EnumDescriptorProto]) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        facts.insert(name.clone(), "message".into());
        for field in &message.field {
            let kind =
                field.type_name.clone().unwrap_or_else(|| format!("{:?}", field.r#type()).to_lowercase());
            let oneof = field.oneof_index.and_then(|at| message.oneof_decl.get(usize::try_from(at).ok()?));
            let label = match oneof {
                _ if field.label() == Label::Repeated => "repeated ".to_owned(),
                _ if field.proto3_optional() => "optional ".to_owned(),
                Some(oneof) => format!("oneof {} ", oneof.name()),
                None => String::new(),
            };
            facts.insert(
                format!("{name}.{}", field.name()),
                format!("{label}{kind} = {}", field.number()).into(),
            );
        }
        add_types(facts, &name, &message.nested_type, &message.enum_type);
    }
    for choices in enums {
        for value in &choices.value {
            facts.insert(format!("{scope}.{}.{}", choices.name(), value.name()), value.number().into());
        }
    }
}

pub fn breaks(old: &Facts, new: &Facts) -> Vec<String> {
    let judge = |(name, was)| match new.get(name) {
        None => Some(format!("{name} is gone")),
        Some(now) => (now != was).then(|| format!("{name} was {was}, and is {now}")),
    };
    old.iter().filter_map(judge).collect()
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use prost_types::{FieldDescriptorProto, MethodDescriptorProto, field_descriptor_proto::Type};

    use super::*;

    type Edit = fn(&mut FileDescriptorSet);

    fn fields(set: &mut FileDescriptorSet) -> &mut Vec<FieldDescriptorProto> {
        let files = set.file.iter_mut().filter(|file| file.package() == "outrigger.admin.v1");
        &mut files.flat_map(|file| &mut file.message_type).find(|one| one.name() == "Zone").unwrap().field
    }

    fn calls(set: &mut FileDescriptorSet) -> &mut Vec<MethodDescriptorProto> {
        let mut services = set.file.iter_mut().flat_map(|file| &mut file.service);
        &mut services.find(|service| service.name() == "AdminService").unwrap().method
    }

    #[test]
    fn additions_pass_and_any_other_change_is_named() {
        let cases: [(&str, Edit, Option<&str>); 10] = [
            ("fields reordered", |set| fields(set).reverse(), None),
            (
                "a new field",
                |set| fields(set).push(FieldDescriptorProto { name: Some("x".into()), ..Default::default() }),
                None,
            ),
            (
                "a new call",
                |set| calls(set).push(MethodDescriptorProto { name: Some("X".into()), ..Default::default() }),
                None,
            ),
            ("removed", |set| drop(fields(set).remove(0)), Some("Zone.name is gone")),
            ("renamed", |set| fields(set)[0].name = Some("x".into()), Some("Zone.name is gone")),
            ("renumbered", |set| fields(set)[0].number = Some(9), Some("and is \"string = 9\"")),
            ("retyped", |set| fields(set)[0].set_type(Type::Bytes), Some("and is \"bytes = 1\"")),
            ("repeated", |set| fields(set)[0].set_label(Label::Repeated), Some("and is \"repeated string")),
            ("a call removed", |set| drop(calls(set).remove(0)), Some("AdminService/")),
            ("a call streamed", |set| calls(set)[0].client_streaming = Some(true), Some("rpc (stream ")),
        ];
        let old = FileDescriptorSet::decode(outrigger_wire::FILE_DESCRIPTOR_SET).unwrap();
        for (name, edit, expected) in cases {
            let mut new = old.clone();
            edit(&mut new);
            let found = breaks(&facts(&old), &facts(&new));
            assert_eq!(found.len(), expected.iter().len(), "{name}: {found:?}");
            assert!(expected.is_none_or(|words| found[0].contains(words)), "{name}: {found:?}");
        }
    }
}
