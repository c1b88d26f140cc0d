//! Finds the virtio network card on the PCI bus, and gives its driver memory.

use alloc::alloc::{alloc_zeroed, dealloc, handle_alloc_error};
use core::{
    alloc::Layout,
    ptr::{self, NonNull},
};

use virtio_drivers::{
    BufferDirection, Hal, PAGE_SIZE, PhysAddr,
    device::net::VirtIONet,
    transport::{
        DeviceType,
        pci::{
            PciTransport,
            bus::{Command, ConfigurationAccess, DeviceFunction, PciRoot},
            virtio_device_type,
        },
    },
};
use x86_64::instructions::port::Port;

use super::Masked;

const QUEUE_SIZE: usize = 64;
const BUFFER_SIZE: usize = 2048;
const PCI_ADDRESS: u16 = 0xCF8;
const PCI_DATA: u16 = 0xCFC;

pub type Nic = VirtIONet<IdentityMapped, PciTransport, QUEUE_SIZE>;

/// The card, to be polled, if the machine has one that works.
pub fn find() -> Option<Nic> {
    let mut root = PciRoot::new(ConfigurationPorts);
    let (function, _) =
        root.enumerate_bus(0).find(|(_, info)| virtio_device_type(info) == Some(DeviceType::Network))?;
    root.set_command(function, Command::MEMORY_SPACE | Command::BUS_MASTER);
    let transport = PciTransport::new::<IdentityMapped, _>(&mut root, function).ok()?;
    Nic::new(transport, BUFFER_SIZE).ok()
}

/// The card sees memory at the same addresses as the processor.
pub struct IdentityMapped;

// SAFETY: pages come zeroed and aligned from the heap, and `boot.s` maps memory and devices to themselves.
unsafe impl Hal for IdentityMapped {
    fn dma_alloc(pages: usize, _: BufferDirection) -> (PhysAddr, NonNull<u8>) {
        let layout = layout_of(pages);
        // SAFETY: the layout is not empty.
        let block =
            NonNull::new(unsafe { alloc_zeroed(layout) }).unwrap_or_else(|| handle_alloc_error(layout));
        (block.expose_provenance().get() as PhysAddr, block)
    }

    unsafe fn dma_dealloc(_: PhysAddr, block: NonNull<u8>, pages: usize) -> i32 {
        // SAFETY: the caller had these pages from `dma_alloc`.
        unsafe { dealloc(block.as_ptr(), layout_of(pages)) };
        0
    }

    unsafe fn mmio_phys_to_virt(address: PhysAddr, _: usize) -> NonNull<u8> {
        NonNull::new(ptr::with_exposed_provenance_mut(address as usize))
            .expect("the firmware placed the card")
    }

    unsafe fn share(buffer: NonNull<[u8]>, _: BufferDirection) -> PhysAddr {
        buffer.expose_provenance().get() as PhysAddr
    }

    unsafe fn unshare(_: PhysAddr, _: NonNull<[u8]>, _: BufferDirection) {}
}

fn layout_of(pages: usize) -> Layout {
    Layout::from_size_align(pages.max(1) * PAGE_SIZE, PAGE_SIZE).expect("a queue is a few pages")
}

struct ConfigurationPorts;

impl ConfigurationPorts {
    /// The data port, pointed at a register for as long as interrupts stay masked.
    fn select(at: DeviceFunction, register: u8, _: &Masked) -> Port<u32> {
        let address = u32::from_be_bytes([0x80, at.bus, at.device << 3 | at.function, register]);
        // SAFETY: selecting a register has no other effect.
        unsafe { Port::new(PCI_ADDRESS).write(address) };
        Port::new(PCI_DATA)
    }
}

impl ConfigurationAccess for ConfigurationPorts {
    fn read_word(&self, at: DeviceFunction, register: u8) -> u32 {
        // SAFETY: reading configuration has no effect.
        unsafe { Self::select(at, register, &Masked::new()).read() }
    }

    fn write_word(&mut self, at: DeviceFunction, register: u8, word: u32) {
        // SAFETY: only the card's driver writes, and to its own card.
        unsafe { Self::select(at, register, &Masked::new()).write(word) }
    }

    unsafe fn unsafe_clone(&self) -> Self {
        Self
    }
}
