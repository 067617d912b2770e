/** Loads the configuration file together with the skills and rule bundles that it names. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Bundle } from '../engine/rules/bundle.js';
import { Faults, mapAll } from './errors.js';
import { folderFault } from './folders.js';
import { beside, type Configuration, loadSettings } from './load.js';
import { referenceFaults } from './references.js';
import { loadBundle } from './rule-bundle.js';
import { loadSkills } from './skills/folder.js';
import { readTextFile } from './text-file.js';
import { readYaml } from './yaml.js';

export function loadConfiguration(file: string): Configuration {
  const yaml = readYaml(file, readTextFile(file));
  const configured = loadSettings(file, yaml);
  const { settings } = configured;

  const skillsDir = beside(file, settings.skills_dir ?? 'skills');
  if (settings.skills_dir !== undefined && !existsSync(skillsDir)) {
    throw new Faults([yaml.faultAt(['skills_dir'], `skills_dir: there is no folder ${skillsDir}`)]);
  }
  const skillsFault = folderFault(resolve(skillsDir));
  if (skillsFault) throw new Faults([yaml.faultAt(['skills_dir'], `skills_dir: ${skillsFault}`)]);
  const skills = existsSync(skillsDir) ? loadSkills(skillsDir) : [];

  const faults = [...referenceFaults(settings, skills, skillsDir)].map(([path, cause]) => yaml.faultAt(path, cause));
  if (faults.length > 0) throw new Faults(faults);

  const bundles = mapAll(Object.entries(settings.workspaces), ([workspace, { rule_bundle }]): [string, Bundle][] =>
    rule_bundle === undefined ? [] : [[workspace, loadBundle(beside(file, rule_bundle))]],
  );
  return { ...configured, skills, bundles: new Map(bundles.flat()) };
}
