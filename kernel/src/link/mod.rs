//! The link process, which carries events between the kernel and an MQTT broker.

mod ethernet;
mod losses;
mod tcp;

use core::net::SocketAddrV4;

use xinu_rules::{
    Pid, Priority, Result, Settings,
    link::{Broken, Heard, Loss, Outbox, Session},
};

use self::{losses::Losses, tcp::Tcp};
use crate::{
    arch::timer::now,
    console::remark,
    processes::{resume, sleepms, spawn},
    system::call,
};

const STACK: usize = 256 * 1024;
const RETRY_MS: u64 = 250;
/// How long the broker gets to close the connection after the kernel's DISCONNECT.
const FAREWELL_MS: u64 = 200;

/// Starts the link, which resumes `main` once it is up.
pub fn start(settings: &'static Settings, broker: SocketAddrV4, main: Pid) -> Result {
    call(|kernel| kernel.events.outbox = Some(Outbox::new(settings.names.clone())));
    let pid = spawn("link", STACK, Priority::LINK, move || {
        let (session, tcp) = (Session::new(settings), Tcp::new(broker));
        Link { session, tcp, main: Some(main), trouble: None, losses: Losses::default() }.run();
    })?;
    resume(pid).map(drop)
}

struct Link {
    session: Session<'static>,
    tcp: Tcp,
    /// Until it has been started.
    main: Option<Pid>,
    /// Why the link is down, as last reported.
    trouble: Option<Broken>,
    losses: Losses,
}

impl Link {
    fn run(&mut self) {
        while let Err(broken) = self.serve_connection() {
            self.tcp.abort();
            if self.trouble.replace(broken) != Some(broken) {
                remark(format_args!("link is down: {broken}; trying again until it is up"));
            }
            sleepms(RETRY_MS);
        }
        self.losses.report_totals();
    }

    /// Returns `Ok` when the kernel has nothing more to send, ever.
    fn serve_connection(&mut self) -> core::result::Result<(), Broken> {
        self.tcp.connect();
        self.session.connect(now());
        while !self.is_finished() {
            self.tcp.poll();
            self.receive()?;
            self.session.handle_time(now())?;
            self.session.send_from(|| with_outbox(Outbox::take));
            self.tcp.send(self.session.output());
            // The link outranks every program, so it must leave them time however busy it is.
            sleepms(1);
        }
        self.session.disconnect();
        let deadline = now() + FAREWELL_MS;
        while self.tcp.receive(|_| ()).is_ok() && now() < deadline {
            self.tcp.send(self.session.output());
            sleepms(1);
        }
        Ok(())
    }

    /// Handles what has arrived. While the event queue is full the rest waits, in the end at the broker.
    fn receive(&mut self) -> core::result::Result<(), Broken> {
        while call(|kernel| kernel.events.has_room()) {
            match self.session.poll()? {
                Some(Heard::Event(event)) => {
                    call(|kernel| kernel.events.publish_locally(&mut kernel.scheduler, event));
                }
                Some(Heard::Lost(loss, count)) => self.losses.add(loss, count),
                Some(Heard::Up) => self.come_up(),
                None if self.tcp.receive(|bytes| self.session.handle_input(bytes))? => {}
                None => return Ok(()),
            }
        }
        self.session.excuse_silence();
        Ok(())
    }

    fn come_up(&mut self) {
        if self.trouble.take().is_some() {
            remark(format_args!("link is up"));
        }
        if let Some(main) = self.main.take() {
            resume(main).expect("no program has run that could have touched main");
        }
    }

    /// Also takes account of the events that the outbox has dropped.
    fn is_finished(&mut self) -> bool {
        let is_finished = call(|kernel| kernel.is_finished());
        self.losses.add(Loss::OutboxFull, with_outbox(Outbox::take_dropped));
        is_finished && self.session.is_settled() && with_outbox(|outbox| outbox.is_empty())
    }
}

fn with_outbox<T>(action: impl FnOnce(&mut Outbox) -> T) -> T {
    call(|kernel| action(kernel.events.outbox.as_mut().expect("a kernel with a link has an outbox")))
}
