//! A TCP relay between two nodes, which counts what crosses it and can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

pub struct Cable {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    sockets: Vec<TcpStream>,
    bytes: usize,
    /// After so many bytes it stays open, and carries nothing.
    jams_at: Option<usize>,
}

impl Cable {
    pub fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cable = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let shared = cable.state.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut state = shared.lock();
                let Some(Ok(far)) = (!state.is_cut).then(|| TcpStream::connect(target)) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to, shared) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    thread::spawn(move || relay(from, to, &shared));
                }
                state.sockets.extend([near, far]);
            }
        });
        cable
    }

    /// In both directions.
    pub fn bytes(&self) -> usize {
        self.state.lock().bytes
    }

    pub fn cut(&self) {
        let mut state = self.state.lock();
        state.is_cut = true;
        state.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    pub fn jam_after(&self, bytes: usize) {
        let mut state = self.state.lock();
        state.jams_at = Some(state.bytes + bytes);
    }

    pub fn mend(&self) {
        let mut state = self.state.lock();
        (state.is_cut, state.jams_at) = (false, None);
    }
}

impl State {
    fn is_jammed(&self) -> bool {
        self.jams_at.is_some_and(|jams_at| self.bytes >= jams_at)
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.cut();
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, state: &Mutex<State>) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 64 << 10];
    let is_jammed = || state.lock().is_jammed();
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && (is_jammed() || to.write_all(&buffer[..count]).is_ok())
    {
        state.lock().bytes += count;
    }
    let _ = to.shutdown(Shutdown::Both);
}
