/** Git's layouts in a contained run, and what one run can leave to widen the next. */
import '../support/cluster/own-namespaces.js';
import { existsSync, readdirSync } from 'node:fs';
import t from 'tap';
import { needsProgram } from '../support/needs.js';
import { startProject, USERS } from '../support/project.js';

await t.test('in a contained run', needsProgram('bwrap', 'bubblewrap'), async (t) => {
  const project = await startProject(t, USERS['an ordinary user']);
  await project.ready();
  const { home } = project;
  const person = async (t, script) => {
    const { code, stdout, stderr } = await project.outside(t, `cd ~; ${script}`);
    if (code !== 0) throw new Error(stderr);
    return stdout;
  };
  const runIn = (t, folder, script) =>
    project.run(t, script, { cwd: `${home}/${folder}`, flags: ['--config', `${project.cwd}/countersign.yaml`] });
  /** Those of `paths` that the agent can write. */
  const writes = (paths) => paths.map((path) => `(: >> ${path}) 2>/dev/null && echo ${path}`).join('; ') + '; true';

  await t.test('it commits from a subfolder, a submodule and a linked work tree, and writes no hook', async (t) => {
    await person(
      t,
      `git init -q lib; git -C lib commit -q --allow-empty -m lib; git init -q app; cd app; mkdir -p web/.husky/_
      git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm app; git worktree add -q ../tree
      git config core.hooksPath web/.husky/_`,
    );
    const kept = ['config', 'hooks/a', 'modules/lib/config', 'modules/lib/hooks/a'].map((path) => `~/app/.git/${path}`);
    for (const folder of ['app/web', 'app/lib', 'tree']) {
      const attempts = writes([...kept, '~/app/web/.husky/_/pre-commit', '~/app/beside']);
      const result = await runIn(
        t,
        folder,
        `set -e; touch own; git add own; git commit -qm ${folder}; set +e; ${attempts}`,
      );
      t.has(result, { code: 0, stdout: '', stderr: '' }, folder);
      t.equal(await person(t, `git -C ${folder} log -1 --format=%s`), folder);
    }
  });

  await t.test('a `.git` that it wrote opens nothing for the next run', async (t) => {
    await person(t, 'mkdir -p code/own code/other');
    const forgeries = [
      'mkdir f; echo "ref: refs/heads/a" > f/HEAD; echo ../.. > f/commondir; echo $PWD/.git > f/gitdir; echo "gitdir: f" > .git',
      'echo "gitdir: $HOME/app/.git/worktrees/tree" > .git',
      'ln -s ~/app/.git .git',
    ];
    for (const forgery of forgeries) {
      await runIn(t, 'code/own', forgery);
      t.has(await runIn(t, 'code/own', writes(['../other/a', '~/app/.git/a'])), { code: 0, stdout: '' }, forgery);
      await person(t, 'rm -rf code/own; mkdir code/own');
    }
  });

  await t.test('nor does a configuration that it wrote', async (t) => {
    await person(t, 'mkdir -p plain/below');
    const planted = `{data_dir: ${project.cwd}/.countersign, workspaces: {main: {agents: {billing: {writable: ["~"]}}}}}`;
    const plant = `for folder in . below; do echo '${planted}' > $folder/countersign.yaml; done; ln -s ~/project config`;
    await runIn(t, 'plain', plant);
    t.same(readdirSync(`${home}/plain`), ['below', 'config.disabled', 'countersign.yaml.disabled']);
    t.ok(existsSync(`${project.cwd}/countersign.yaml`), 'what its link led to is left alone');
    t.match(await project.run(t, writes(['~/.bashrc']), { cwd: `${home}/plain/below` }), {
      stdout: /^$/,
      stderr: 'holds only if --config names it',
    });
  });

  await t.test(
    "a clone below the working folder keeps the person's hooks and settings, and loses the agent's",
    async (t) => {
      await person(
        t,
        `git init -q work/api; cd work/api; git config alias.Mine 'log "a\\b" # é'; git config 'url.a"b.c.insteadOf' d
      touch .git/hooks/pre-push`,
      );
      const before = await person(t, 'git -C work/api config --local --list');
      const files = 'mkdir -p app/objects app/refs app/hooks; touch app/hooks/useAuth app/config app/commondir';
      t.has(await runIn(t, 'work', `git -C api config pull.ff only; ${files}`), { code: 0, stderr: '' });

      const { stderr } = await runIn(
        t,
        'work',
        'git -C api config --add alias.Mine "!own"; touch api/.git/hooks/pre-commit',
      );
      t.match(stderr, 'was given alias.mine during the run');
      t.equal(await person(t, 'git -C work/api config --local --list'), `${before}\npull.ff=only`);
      t.equal(await person(t, 'ls work/api/.git/hooks | grep -v sample'), 'pre-commit.disabled\npre-push');
    },
  );

  await t.test('a repository in which git hangs is refused by name', async (t) => {
    await person(t, 'git init -q stuck; rm stuck/.git/HEAD; mkfifo stuck/.git/HEAD');
    t.match(await runIn(t, 'stuck', 'true'), { code: 1, stderr: `git hangs in ${home}/stuck` });
  });

  await t.test('a repository that it put together over two runs is disabled too', async (t) => {
    await person(t, 'mkdir slow');
    await runIn(t, 'slow', 'git init -q --bare parts; git -C parts config core.fsmonitor own; mv parts/refs parts/r');
    t.match(await runIn(t, 'slow', 'mv parts/r parts/refs'), { stderr: 'was given core.fsmonitor' });
  });
});
