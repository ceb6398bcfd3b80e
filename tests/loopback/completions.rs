//! `outrigger completions`, which needs no fleet.

use std::{fs, process::Command};

use crate::harness::{outrigger, run};

#[tokio::test]
async fn bash_completes_a_subcommand_and_every_shell_has_a_script() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("script"), run(outrigger("completions bash")).await.ok()).unwrap();
    let press_tab = "COMP_WORDS=(outrigger app failo); COMP_CWORD=2; _outrigger outrigger failo app";
    let mut bash = Command::new("bash");
    bash.current_dir(&dir).args(["-c", &format!(". ./script; {press_tab}; echo ${{COMPREPLY[@]}}")]);
    assert_eq!(run(bash).await.ok(), "failover\n");

    for shell in ["elvish", "fish", "powershell", "zsh"] {
        assert!(run(outrigger(&format!("completions {shell}"))).await.ok().contains("failover"), "{shell}");
    }
    run(outrigger("completions csh")).await.fails_with(&["csh", "bash"]);
}
