//! The few NATS operations that the shapes need. A request ends in PING, since only a PONG shows
//! that the server has acted on it.

use super::frame::{Frame, Publish, Service};

pub fn connect(id: &str) -> Vec<u8> {
    format!("CONNECT {{\"verbose\":false,\"name\":\"{id}\"}}\r\nPING\r\n").into()
}

pub fn subscribe(filters: &[String], service: Service) -> Vec<u8> {
    let queue = if service.is_shared() { " workers" } else { "" };
    let lines =
        filters.iter().zip(1..).map(|(filter, id)| format!("SUB {}{queue} {id}\r\n", subject(filter)));
    (lines.collect::<String>() + "PING\r\n").into()
}

pub fn publish(message: &Publish, out: &mut Vec<u8>) -> usize {
    out.extend(format!("PUB {} {}\r\n", subject(message.path), message.payload.len()).bytes());
    let payload_at = out.len();
    out.extend(message.payload);
    out.extend(b"\r\n");
    payload_at
}

#[inline(always)]
pub fn parse<'a>(bytes: &'a [u8], replies: &mut Vec<u8>) -> Option<(Frame<'a>, &'a [u8])> {
    let end = memchr::memchr(b'\r', bytes)?;
    let (line, rest) = (&bytes[..end], bytes.get(end + 2..)?);
    let frame = match line {
        [b'M', b'S', b'G', ..] => {
            let (payload, rest) = rest.split_at_checked(last_number(line))?;
            return Some((Frame::Message(payload), rest.get(2..)?));
        }
        b"PONG" => Frame::Answer,
        b"PING" => {
            replies.extend(b"PONG\r\n");
            Frame::Ignored
        }
        _ if line.starts_with(b"INFO") => Frame::Ignored,
        _ => Frame::Refusal(line),
    };
    Some((frame, rest))
}

#[inline(always)]
fn last_number(line: &[u8]) -> usize {
    let digits = line.iter().rev().take_while(|byte| byte.is_ascii_digit());
    digits.fold((0, 1), |(sum, place), digit| (sum + usize::from(digit - b'0') * place, place * 10)).0
}

fn subject(path: &str) -> String {
    path.replace('/', ".").replace('+', "*").replace('#', ">")
}
