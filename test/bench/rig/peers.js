/** The upstream, and the proxies that Countersign is compared with. */
import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folderWith, writeFiles } from '../../support/folders.js';
import { freePort } from '../../support/processes.js';
import { upstreamAuthority } from '../../support/upstream.js';
import { startServer } from './machine.js';

export const ANSWER = '{"ok":true}';
export const DOWNLOAD_BYTES = 256 * 2 ** 20;

/** Started by root, nginx and Squid run as another user. */
function openFolder() {
  const folder = folderWith();
  chmodSync(folder, 0o777);
  return folder;
}

export async function startNginx() {
  const [folder, port, { cert, key }] = [openFolder(), await freePort(), await upstreamAuthority.issue('localhost')];
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${folder};`);
  writeFiles(folder, {
    'identity.pem': `${cert}\n${key}`,
    large: '',
    // It reads each body before it answers. Squid would otherwise drop the connection each time.
    'nginx.conf': `
      load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
      daemon off; pid ${folder}/pid; worker_rlimit_nofile 16384;
      events { worker_connections 8192; }
      http {
        access_log off; keepalive_requests 100000000; ${temporary.join(' ')}
        server {
          listen 127.0.0.1:${port} ssl http2 backlog=4096;
          ssl_protocols TLSv1.3; ssl_certificate ${folder}/identity.pem; ssl_certificate_key ${folder}/identity.pem;
          location / { echo_read_request_body; echo_exec @answer; }
          location @answer { default_type application/json; return 200 '${ANSWER}'; }
          location /large { root ${folder}; }
        }
      }`,
  });
  truncateSync(join(folder, 'large'), DOWNLOAD_BYTES);
  await startServer(['/usr/sbin/nginx', '-e', 'stderr', '-c', join(folder, 'nginx.conf')], { port, isProxy: false });
  return `localhost:${port}`;
}

/** Stands in a proxy's place, for a load that goes straight to nginx. */
export const noProxy = (host) => ({ isUpstream: true, port: host.split(':')[1], ca: upstreamAuthority.certificate });

/** Its CA has a P-256 key, as Countersign's has, so that a handshake is the same work. */
export async function startSquid() {
  const [folder, port] = [openFolder(), await freePort()];
  const subject = '-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Squid -keyout ca.key -out ca.pem';
  execFileSync('openssl', ['req', ...subject.split(' ')], { cwd: folder, stdio: 'ignore' });
  writeFiles(folder, {
    'upstream.pem': upstreamAuthority.certificate,
    hosts: '127.0.0.1 localhost\n',
    'squid.conf': `
      http_port 127.0.0.1:${port} ssl-bump tls-cert=${folder}/ca.pem tls-key=${folder}/ca.key generate-host-certificates=on
      sslcrtd_program /usr/lib/squid/security_file_certgen
      tls_outgoing_options cafile=${folder}/upstream.pem
      acl step1 at_step SslBump1
      ssl_bump peek step1
      ssl_bump bump all
      http_access allow all
      hosts_file ${folder}/hosts
      visible_hostname localhost
      access_log stdio:${folder}/access.log
      cache_log ${folder}/cache.log
      cache deny all
      max_filedescriptors 4096
      pid_filename none
      pinger_enable off
      netdb_filename none
      shutdown_lifetime 0 seconds`,
  });
  chmodSync(join(folder, 'ca.key'), 0o644);
  const command = ['/usr/sbin/squid', '-N', '-d1', '-n', `bench${port}`, '-f', join(folder, 'squid.conf')];
  const server = await startServer(command, { port, signal: 'SIGINT' });
  return { name: 'Squid', ...server, ca: readFileSync(join(folder, 'ca.pem'), 'utf8') };
}

export async function startMitmproxy() {
  const [folder, port] = [folderWith({ 'upstream.pem': upstreamAuthority.certificate }), await freePort()];
  const settings = {
    listen_host: '127.0.0.1',
    listen_port: port,
    confdir: folder,
    ssl_verify_upstream_trusted_ca: join(folder, 'upstream.pem'),
    stream_large_bodies: '1m',
  };
  const flags = Object.entries(settings).flatMap(([name, value]) => ['--set', `${name}=${value}`]);
  const server = await startServer(['mitmdump', ...flags], { port });
  return { name: 'mitmproxy', ...server, ca: readFileSync(join(folder, 'mitmproxy-ca-cert.pem'), 'utf8') };
}

export async function startBareProxy() {
  const [port, { cert, key }] = [await freePort(), await upstreamAuthority.issue('localhost')];
  const folder = folderWith({ 'upstream.pem': upstreamAuthority.certificate, 'identity.pem': `${cert}\n${key}` });
  const program = fileURLToPath(new URL('bare-proxy.js', import.meta.url));
  const server = await startServer([process.execPath, program, folder, String(port)], { port });
  return { name: 'the bare proxy', ...server, ca: upstreamAuthority.certificate };
}
