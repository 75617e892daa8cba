//! A frame as a [`Sniffer`](crate::Sniffer) has it.

use baryon_model::Mac;

/// A frame after a virtio header, so that one whose checksum or segmentation was left to the device can be sent
/// again as it is.
#[derive(Clone, Copy)]
pub struct Sniffed<'a>(pub &'a [u8]);

/// Its protocol, and then its priority and VLAN.
type Tag = [u8; 4];

const VIRTIO_HEADER: usize = 10;
/// Where that header has `hdr_len` and `csum_start`, which count from the frame's start. 0 is none.
const OFFSETS: [usize; 2] = [2, 6];
const TAG_AT: usize = VIRTIO_HEADER + 12;

impl<'a> Sniffed<'a> {
    pub fn frame(self) -> &'a [u8] {
        self.0.get(VIRTIO_HEADER..).unwrap_or_default()
    }

    pub fn sender(self) -> Option<Mac> {
        self.frame().get(6..)?.first_chunk().copied().map(Mac)
    }

    pub fn with_tag(self, tag: Tag) -> Option<Vec<u8>> {
        let (start, rest) = self.0.split_at_checked(TAG_AT)?;
        Some(shifted([start, &tag, rest].concat(), 4))
    }

    /// Absent unless its outermost tag is this one.
    pub fn without_tag(self, tag: Tag) -> Option<Vec<u8>> {
        let (start, rest) = self.0.split_at_checked(TAG_AT)?;
        Some(shifted([start, rest.strip_prefix(&tag)?].concat(), -4))
    }
}

fn shifted(mut bytes: Vec<u8>, by: i16) -> Vec<u8> {
    for at in OFFSETS {
        let offset = u16::from_ne_bytes([bytes[at], bytes[at + 1]]);
        if offset != 0 {
            bytes[at..at + 2].copy_from_slice(&offset.saturating_add_signed(by).to_ne_bytes());
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_moves_the_checksum_that_was_left_to_the_device() {
        let header =
            |start: u16| [&[1, 0, 0, 0, 0, 0][..], &start.to_ne_bytes(), &6u16.to_ne_bytes()].concat();
        let (plain, tag) = ([&header(34), &[7; 12][..], &[8, 0]].concat(), [0x81, 0, 0, 5]);
        let tagged = Sniffed(&plain).with_tag(tag).unwrap();
        assert_eq!(tagged, [&header(38), &[7; 12][..], &tag, &[8, 0]].concat());
        assert_eq!(Sniffed(&tagged).without_tag(tag), Some(plain));
        assert_eq!(Sniffed(&tagged).without_tag([0x81, 0, 0, 6]), None);
    }
}
