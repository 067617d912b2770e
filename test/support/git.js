import { execFileSync } from 'node:child_process';
import { folderWith } from './folders.js';
import { startUpstream } from './upstream.js';

/** With these, git commits without any file of settings. */
export const GIT_AUTHOR = {
  GIT_AUTHOR_NAME: 'An agent',
  GIT_AUTHOR_EMAIL: 'agent@example.com',
  GIT_COMMITTER_NAME: 'An agent',
  GIT_COMMITTER_EMAIL: 'agent@example.com',
};

/** The real git-http-backend, serving one commit on `main` at `server.repository`. `server.git` runs git in it. */
export async function startGitServer(t, path = 'acme/shop.git') {
  const root = folderWith();
  const run = (args, env, input = '') =>
    execFileSync('git', args, { cwd: root, input, maxBuffer: Infinity, env: { PATH: process.env.PATH, ...env } });
  const git = (...args) =>
    run(['-C', path, ...args], GIT_AUTHOR)
      .toString()
      .trim();
  run(['init', '--quiet', '--bare', '--initial-branch=main', path]);
  git('config', 'http.receivepack', 'true');
  git('update-ref', 'refs/heads/main', git('commit-tree', '-m', 'First', git('mktree')));

  const server = await startUpstream(t);
  server.respond = ({ method, url, headers, bytes }, response) => {
    const { pathname, search } = new URL(url, server.url);
    const cgi = {
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      REQUEST_METHOD: method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: headers['content-type'],
      HTTP_CONTENT_ENCODING: headers['content-encoding'],
      HTTP_GIT_PROTOCOL: headers['git-protocol'],
    };
    const output = run(['http-backend'], cgi, bytes);
    const end = output.indexOf('\r\n\r\n');
    const lines = output.toString('latin1', 0, end).split('\r\n');
    const { Status = '200', ...head } = Object.fromEntries(lines.map((line) => line.split(': ')));
    response.writeHead(parseInt(Status), head).end(output.subarray(end + 4));
  };
  return Object.assign(server, { git, repository: `${server.url}/${path}` });
}
