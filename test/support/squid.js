import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith, writeFiles } from './folders.js';
import { freePort, spawnProgram } from './processes.js';
import { eventually } from './waiting.js';

const SQUID = '/usr/sbin/squid';

/**
 * A company's Squid on loopback, with a login. It alone knows `names`, all as 127.0.0.1, and refuses any other.
 * `tunnels` are the only ports that it lets a CONNECT have. With `identity`, it also listens for TLS.
 */
export async function startSquid(t, { user, password, names, tunnels, identity }) {
  if (spawnSync(SQUID, ['-v']).error) throw new Error('install Squid (on Debian: apt-get install squid-openssl)');
  const [port, tlsPort] = [await freePort(), await freePort()];
  const folder = folderWith();
  // Started by root, it runs as another user.
  chmodSync(folder, 0o777);
  writeFiles(folder, {
    users: `${user}:${execFileSync('openssl', ['passwd', '-6', password], { encoding: 'utf8' })}`,
    hosts: `127.0.0.1 localhost ${names.join(' ')}\n`,
    'identity.pem': `${identity.cert}\n${identity.key}`,
    'squid.conf': `
      http_port 127.0.0.1:${port}
      https_port 127.0.0.1:${tlsPort} tls-cert=${folder}/identity.pem
      auth_param basic program /usr/lib/squid/basic_ncsa_auth ${folder}/users
      auth_param basic children 1
      acl staff proxy_auth REQUIRED
      acl known dstdomain -n ${names.join(' ')}
      acl tunnels port ${tunnels.join(' ')}
      http_access deny !staff
      http_access deny !known
      http_access deny CONNECT !tunnels
      http_access allow all
      hosts_file ${folder}/hosts
      visible_hostname localhost
      logformat brief %un %rm %ru
      access_log stdio:${folder}/access.log brief
      cache_log ${folder}/cache.log
      cache deny all
      cache_mem 0
      max_filedescriptors 1024
      pid_filename none
      pinger_enable off
      netdb_filename none
      shutdown_lifetime 0 seconds
    `,
  });
  const squid = spawnProgram(t, SQUID, ['-N', '-d1', '-n', `test${port}`, '-f', join(folder, 'squid.conf')]);
  await eventually('Squid listens', () => {
    if (squid.isOver) throw new Error(`Squid exited: ${squid.stderr}`);
    return squid.stderr.match(/Accepting HTTPS? Socket/g)?.length === 2;
  });
  // Killed outright, it would leave its shared memory behind.
  t.teardown(() => squid.child.kill('SIGINT') && squid.exited);
  const logged = () => readFileSync(join(folder, 'access.log'), 'utf8');
  return { port, tlsPort, logged, saw: (line) => eventually(`Squid logs "${line}"`, () => logged().includes(line)) };
}
