//! Writes a value as whichever top-level message of a Protobuf file it fits.

use std::sync::Arc;

use schemaduct_value::{Error, ErrorKind, Result};

use crate::{EncodeOptions, EncodePlan, ParsedSchema, SchemaOrigin, protobuf_schema};

/// The plan of each message, with its name.
#[derive(Debug)]
pub(super) struct AnyMessage(Vec<(String, EncodePlan)>);

impl AnyMessage {
    /// There is none unless the file has several messages to choose from.
    pub(super) fn new(origin: &SchemaOrigin, options: &EncodeOptions) -> Result<Option<Self>> {
        let limits = options.accepted().limits(origin.format())?;
        let file = Arc::new(protobuf_schema(&origin.text, &limits).map_err(Error::schema)?);
        let plans = file.top_level_messages().map(|message| {
            let name = message.full_name().into();
            Ok((name, EncodePlan::compile(&ParsedSchema::Protobuf(file.clone(), message), origin.id, options)?))
        });
        let plans: Vec<_> = plans.collect::<Result<_>>()?;
        Ok((plans.len() > 1).then_some(Self(plans)))
    }

    /// Appends the frame of the only message for which `encode` succeeds. All are tried, since consumers would be
    /// told the wrong type if the first were taken.
    #[inline(never)]
    pub(super) fn encode(
        &self,
        out: &mut Vec<u8>,
        encode: &mut dyn FnMut(&EncodePlan, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (mut fit, mut nearest) = (None, None::<(&str, Error)>);
        for (name, plan) in &self.0 {
            match (encode(plan, out), fit) {
                (Ok(()), None) => fit = Some(name),
                (Ok(()), Some(first)) => {
                    return Err(Error::mismatch(format_args!(
                        "the value fits both {first} and {name}: name one in `message`"
                    )));
                }
                (Err(error), _) if error.kind() != ErrorKind::Mismatch => return Err(error),
                // The message that got furthest into the value is the likeliest to be the one that was meant.
                (Err(error), _) if nearest.as_ref().is_none_or(|(_, other)| error.depth() > other.depth()) => {
                    nearest = Some((name, error));
                }
                (Err(_), _) => {}
            }
        }
        match nearest.filter(|_| fit.is_none()) {
            Some((name, error)) => {
                Err(Error::mismatch(format_args!("the value fits no top-level message; as {name}: {error}")))
            }
            None => Ok(()),
        }
    }
}
