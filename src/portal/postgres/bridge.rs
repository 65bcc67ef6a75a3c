//! Hands a connection that is logged in to sqlx.
//!
//! sqlx takes no socket from outside, and by itself it would add the system's authorities to any that
//! are named, and could not bind a login to its channel. So it connects to a Unix socket of this
//! process, is told that it is logged in, and from then on every byte is passed along.

use std::io;

use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes},
    net::{UnixListener, UnixStream},
};

use super::socket::Stream;

const PORT: u16 = 5432;
const BUFFER_BYTES: usize = 64 * 1024;

/// `welcome` is what the server said when it accepted the login.
pub async fn hand_over(mut server: Box<dyn Stream>, welcome: &[u8]) -> Result<PgConnection, sqlx::Error> {
    // Linux has sockets that need no file, which suits a container with nowhere to write.
    #[cfg(target_os = "linux")]
    let folder = format!("\0reconcile-{:032x}", fastrand::u128(..));
    #[cfg(not(target_os = "linux"))]
    let folder = tempfile::tempdir_in("/tmp")?;
    let folder: &std::path::Path = folder.as_ref();
    let listener = UnixListener::bind(folder.join(format!(".s.PGSQL.{PORT}")))?;
    // Without a cache, statements have no names, which would collide behind a pooler.
    let options = PgConnectOptions::new_without_pgpass()
        .socket(folder)
        .port(PORT)
        .ssl_mode(sqlx::postgres::PgSslMode::Disable)
        .statement_cache_capacity(0);
    let greeted = async { Ok(greet(&listener, welcome).await?) };
    let (connection, mut driver) = tokio::try_join!(options.connect(), greeted)?;
    tokio::spawn(
        async move { copy_bidirectional_with_sizes(&mut driver, &mut server, BUFFER_BYTES, BUFFER_BYTES).await },
    );
    Ok(connection)
}

async fn greet(listener: &UnixListener, welcome: &[u8]) -> io::Result<UnixStream> {
    loop {
        let (mut driver, _) = listener.accept().await?;
        // No other process may have the session.
        if driver.peer_cred()?.pid() != i32::try_from(std::process::id()).ok() {
            continue;
        }
        let startup_length = driver.read_u32().await? as usize;
        driver.read_exact(&mut vec![0; startup_length - size_of::<u32>()]).await?;
        driver.write_all(welcome).await?;
        return Ok(driver);
    }
}
