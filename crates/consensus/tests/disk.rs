//! Data folders: new, old, foreign and damaged.

mod support;

use std::fs;
use std::io::Read;

use outrigger_consensus::{Config, Disk, DiskError, Node};
use support::{List, Memory, NoPeers};
use tempfile::{TempDir, tempdir};

/// Never regenerate this: it stands for the disks that users have. It holds hub `eu`, the only voter,
/// founded with the command "founding" and then given "command 0" to "command 9", with a snapshot at
/// index 9, a tail behind it and entries after it.
fn format_1() -> Vec<u8> {
    let mut file = Vec::new();
    let zipped = include_bytes!("fixtures/format-1.redb.gz");
    flate2::read::GzDecoder::new(zipped.as_slice()).read_to_end(&mut file).unwrap();
    file
}

fn folder_with(file: &[u8]) -> TempDir {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("raft.redb"), file).unwrap();
    dir
}

/// Opens a folder that holds `file`, and checks that a refusal names the file and leaves it as it was.
fn open(file: &[u8], owner: &str) -> Result<(Disk, TempDir), DiskError> {
    let dir = folder_with(file);
    let path = dir.path().join("raft.redb");
    let disk = Disk::open(dir.path(), owner).inspect_err(|error| {
        assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
        assert!(fs::read(&path).unwrap() == file, "changed after: {error}");
    })?;
    Ok((disk, dir))
}

fn edited(table: &str, edit: impl FnOnce(&mut redb::Table<u64, &[u8]>)) -> Vec<u8> {
    let dir = folder_with(&format_1());
    let path = dir.path().join("raft.redb");
    let database = redb::Database::open(&path).unwrap();
    let transaction = database.begin_write().unwrap();
    edit(&mut transaction.open_table(redb::TableDefinition::new(table)).unwrap());
    transaction.commit().unwrap();
    database.close().unwrap();
    fs::read(path).unwrap()
}

fn assert_is_whole_fixture(disk: Disk) {
    assert_eq!(disk.node_id(), 42);
    assert_eq!(disk.founding().unwrap(), b"\x0a\x08founding");
    let list = List::default();
    let view = list.view.clone();
    let node = Node::start(disk, Config::default(), list, NoPeers).unwrap();
    let commands = ["founding".to_owned()].into_iter().chain((0..10).map(|count| format!("command {count}")));
    assert_eq!(view.latest(), Vec::from_iter(commands));
    let status = node.status().borrow().clone();
    assert_eq!((status.term, status.applied, status.snapshot_index), (3, 13, 9));
}

#[test]
fn format_1_opens_whole() {
    let (disk, _dir) = open(&format_1(), "eu").unwrap();
    assert_is_whole_fixture(disk);
}

#[test]
fn a_folder_keeps_its_node_id_and_is_bootstrapped_once() {
    let parent = tempdir().unwrap();
    let dir = parent.path().join("new/data");
    let id = Disk::open(&dir, "eu").unwrap().node_id();
    assert!((1..1 << 53).contains(&id));
    assert_ne!(Disk::open(&parent.path().join("other"), "eu").unwrap().node_id(), id);

    let mut disk = Disk::open(&dir, "eu").unwrap();
    assert_eq!((disk.node_id(), disk.founding()), (id, None));
    for voters in [&[][..], &[id + 1], &[id, id], &[id, 0]] {
        assert!(matches!(disk.bootstrap(voters, b"bad"), Err(DiskError::InvalidVoters { .. })), "{voters:?}");
    }
    disk.bootstrap(&[id], b"first").unwrap();
    assert!(matches!(disk.bootstrap(&[id], b"second"), Err(DiskError::AlreadyBootstrapped { .. })));
    drop(disk);
    let mut disk = Disk::open(&dir, "eu").unwrap();
    assert!(matches!(disk.bootstrap(&[id], b"third"), Err(DiskError::AlreadyBootstrapped { .. })));
    assert_eq!(disk.founding().unwrap(), b"first");
}

#[test]
fn a_crash_is_not_taken_for_damage() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("raft.redb.new"), b"half of a first start").unwrap();
    let mut disk = Disk::open(dir.path(), "eu").unwrap();
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);

    disk.bootstrap(&[disk.node_id()], b"state").unwrap();
    let never_closed = fs::read(dir.path().join("raft.redb")).unwrap();
    assert_eq!(open(&never_closed, "eu").unwrap().0.founding().unwrap(), b"state");
    assert!(matches!(open(&never_closed, "us"), Err(DiskError::OtherOwner { .. })));
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    // Permissions would not stop root.
    let file = tempfile::NamedTempFile::new().unwrap();
    let blocked = tempdir().unwrap();
    fs::create_dir(blocked.path().join("raft.redb.new")).unwrap();
    for dir in [&file.path().join("data"), blocked.path()] {
        let error = Disk::open(dir, "eu").unwrap_err();
        assert!(matches!(&error, DiskError::Io { path, .. } if path.starts_with(dir)), "{error}");
    }
}

#[test]
fn a_folder_in_use_is_refused_until_it_is_free() {
    let dir = tempdir().unwrap();
    let first = Disk::open(dir.path(), "eu").unwrap();
    assert!(matches!(Disk::open(dir.path(), "eu"), Err(DiskError::InUse { .. })));
    drop(first);
    Disk::open(dir.path(), "eu").unwrap();
}

#[test]
fn another_hubs_folder_is_refused() {
    let error = open(&format_1(), "us").unwrap_err();
    assert!(error.to_string().contains("belongs to eu, not to us"), "{error}");
}

#[test]
fn a_newer_format_is_refused() {
    let file = edited("meta", |meta| drop(meta.insert(0, [8, 2].as_slice()).unwrap()));
    assert!(matches!(open(&file, "eu"), Err(DiskError::NewerFormat { found: 2, .. })));
}

#[test]
fn damaged_files_are_refused() {
    let whole = format_1();
    let mut flipped = whole.clone();
    (0..whole.len()).filter(|at| whole[*at..].starts_with(b"command 9")).for_each(|at| flipped[at] ^= 1);
    let foreign = Memory::default();
    drop(redb::Builder::new().create_with_backend(foreign.clone()).unwrap());
    let cases = [
        ("empty", vec![]),
        ("a few bytes", b"hello".to_vec()),
        ("garbage", b"garbage ".repeat(10_000)),
        ("zeroes", vec![0; whole.len()]),
        ("cut in the header", whole[..100].to_vec()),
        ("cut after the header", whole[..4096].to_vec()),
        ("cut in half", whole[..whole.len() / 2].to_vec()),
        ("one bit in a command", flipped),
        ("some other database", foreign.contents()),
        ("a gap in the log", edited("log", |log| drop(log.remove(11).unwrap()))),
        ("a committed entry gone", edited("log", |log| drop(log.remove(12).unwrap()))),
        ("no hard state", edited("meta", |meta| drop(meta.remove(3).unwrap()))),
    ];
    for (name, file) in cases {
        let opened = open(&file, "eu");
        assert!(matches!(opened, Err(DiskError::Damaged { .. })), "{name}: {opened:?}");
    }
}

#[test]
fn a_changed_byte_is_either_refused_or_harmless() {
    let whole = format_1();
    let used_pages = (4096..whole.len()).step_by(4096).filter(|at| whole[*at] != 0);
    for at in (0..320).step_by(3).chain(used_pages.flat_map(|page| [page, page + 20])) {
        let mut file = whole.clone();
        file[at] ^= 0x55;
        match open(&file, "eu") {
            Ok((disk, _dir)) => assert_is_whole_fixture(disk),
            Err(error) => assert!(matches!(error, DiskError::Damaged { .. }), "byte {at}: {error}"),
        }
    }
}
