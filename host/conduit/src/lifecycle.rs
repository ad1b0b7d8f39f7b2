//! The loop that answers Conduit's commands.

use std::sync::Arc;

use prost::Message;
use schemaduct_sdk::{Context, Needs, RowError};

use crate::converter::Converter;
use crate::egress::Egress;
use crate::host::{Function, Host, code, next_command};
use crate::registry::Registry;
use crate::settings::{OutputForm, Setup, configure, specification};
use crate::structured::{V1, V2};
use crate::{Module, messages, wire};

/// The fields of a request. Each is answered in the field after it, or else by an error.
const SPECIFY: u32 = 1;
const CONFIGURE: u32 = 2;
const OPEN: u32 = 3;
const PROCESS: u32 = 4;
const TEARDOWN: u32 = 5;
const ERROR: u32 = 1;

/// The fields of a batch, and of a record's result.
const RECORDS: u32 = 1;
const RECORDS_V2: u32 = 2;
const SINGLE_RECORD: u32 = 1;
const ERROR_RECORD: u32 = 3;
const SINGLE_RECORD_V2: u32 = 5;

/// Small messages can decode to large ones. Conduit sends again the records that are left without a result.
const FULL_ANSWER_BYTES: usize = 64 << 20;

const UNSENDABLE: &str = "Conduit cannot pass this record to a module, and the module has stopped: its metadata, such as \
    a Kafka header, must be UTF-8; remove such entries first, with `field.exclude`";

/// Answers commands until there are no more.
pub fn serve<M: Module>(host: &'static dyn Host) {
    let mut session = Session::<M> { host, configured: None, converter: None, has_failed: false };
    let (mut buffer, mut answer) = (vec![0; 1 << 20], Vec::new());
    let end = loop {
        let command = match next_command(host, &mut buffer) {
            Ok(command) => command,
            Err(code) => break code,
        };
        if let Err(message) = session.answer(command, &mut answer) {
            answer.clear();
            write_error(&message, &mut answer);
        }
        host.call(Function::CommandResponse, &mut answer);
        answer.clear();
    };
    // Conduit would offer the same command for ever, so all that can be done is to say why the module stops.
    if end == code::UNSENDABLE_COMMAND {
        write_error(UNSENDABLE, &mut answer);
        host.call(Function::CommandResponse, &mut answer);
    }
}

struct Session<M: Module> {
    host: &'static dyn Host,
    configured: Option<(M::Settings, Setup)>,
    converter: Option<Converter>,
    /// Whether a record has been failed for a fault that was not its own.
    has_failed: bool,
}

impl<M: Module> Session<M> {
    fn answer(&mut self, mut command: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let request = wire::take(&mut command).map_err(text)?.unwrap_or_default();
        wire::nest(out, request.number.saturating_add(1), |out| {
            match request.number {
                SPECIFY => specification::<M>().encode(out).map_err(text)?,
                CONFIGURE => {
                    let given = messages::Configure::decode(request.content).map_err(text)?;
                    self.configured = Some(configure::<M>(&given.parameters)?);
                }
                OPEN => self.converter = Some(self.open()?),
                PROCESS => self.process(request.content, out)?,
                TEARDOWN => self.converter = None,
                number => return Err(format!("the command {number} is unknown to this module")),
            }
            Ok(())
        })
    }

    fn open(&self) -> Result<Converter, String> {
        let (settings, setup) = self.configured.as_ref().ok_or("the processor has not been configured")?;
        let egress = Egress { host: self.host, secret: setup.secret.clone() };
        let registry = Arc::new(Registry::connect(&M::common(settings).registry.config(), egress).map_err(text)?);
        let needs = if setup.output == OutputForm::Json { Needs::JSON } else { Needs::TREES };
        let processor = M::open(settings, &Context::from_schemas(registry.clone()).with_needs(needs)).map_err(text)?;
        Ok(Converter::new(Box::new(processor), setup.clone(), registry, self.host))
    }

    fn process(&mut self, mut records: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let converter = self.converter.as_mut().ok_or("the processor is not open")?;
        while out.len() < FULL_ANSWER_BYTES
            && let Some(record) = wire::take(&mut records).map_err(text)?
        {
            let (dialect, result) = match record.number {
                RECORDS => (&V1, SINGLE_RECORD),
                RECORDS_V2 => (&V2, SINGLE_RECORD_V2),
                _ => continue,
            };
            let start = out.len();
            let convert = |out: &mut Vec<u8>| converter.convert(record.content, dialect, out);
            let Err(error) = wire::nest(out, RECORDS, |out| wire::nest(out, result, convert)) else { continue };
            out.truncate(start);
            match error {
                RowError::Record(message) => write_error_record(&message, out),
                // A wrong setup must not drain the source into the dead-letter queue. Only a failed record can carry
                // the message, and only a missing result stops a pipeline that tolerates failures.
                RowError::Call(error) => {
                    if !std::mem::replace(&mut self.has_failed, true) {
                        write_error_record(&error.to_string(), out);
                    }
                    break;
                }
            }
        }
        Ok(())
    }
}

fn write_error_record(message: &str, out: &mut Vec<u8>) {
    wire::nest(out, RECORDS, |out| wire::nest(out, ERROR_RECORD, |out| write_error(message, out)));
}

/// An error has the same field in an answer and in an error record.
fn write_error(message: &str, out: &mut Vec<u8>) {
    const MESSAGE: u32 = 2;
    wire::nest(out, ERROR, |out| wire::bytes(out, MESSAGE, message.as_bytes()));
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
