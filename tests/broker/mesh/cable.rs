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

    pub fn mend(&self) {
        self.state.lock().is_cut = false;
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
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..count]).is_ok()
    {
        state.lock().bytes += count;
    }
    let _ = to.shutdown(Shutdown::Both);
}
