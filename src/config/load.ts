/** Finds and loads the configuration file, and the certificates that it names. */
import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import type { Skill } from '../engine/gate.js';
import type { Bundle } from '../engine/rules/bundle.js';
import { fault, Faults, mapAll, SetupError } from './errors.js';
import { folderFault } from './folders.js';
import { type Settings, settingsSchema } from './schema.js';
import { readTextFile } from './text-file.js';
import { readYaml, type YamlFile } from './yaml.js';

/** The contents of the configuration file. */
export interface Configured {
  file: string;
  /** `data_dir` and `trust_dir` are absolute paths here. */
  settings: Settings;
  /** The certificates in `egress.ca_files`. */
  upstreamCas: string[];
}

/** The contents of all the operator's files. */
export interface Configuration extends Configured {
  skills: Skill[];
  /** The spend rules of each workspace that names a `rule_bundle`. */
  bundles: Map<string, Bundle>;
}

const FOLDERS = ['data_dir', 'trust_dir', 'secrets_dir'] as const;

export const DEFAULT_FILES = ['countersign.yaml', 'config/countersign.yaml'];

export function findConfiguration(given: string | undefined): string {
  const file = given ?? DEFAULT_FILES.find((each) => existsSync(each));
  if (file !== undefined) return file;
  throw new SetupError(
    `There is no ${DEFAULT_FILES.join(' or ')} here. Write one with "countersign init", or name one with --config.`,
  );
}

export function beside(file: string, path: string): string {
  return isAbsolute(path) ? path : join(dirname(file), path);
}

export function loadSettings(file: string, yaml: YamlFile = readYaml(file, readTextFile(file))): Configured {
  const settings = yaml.parse(settingsSchema);
  const faults = FOLDERS.flatMap((key) => {
    const cause = settings[key] && folderFault(resolve(beside(file, settings[key])));
    return cause ? yaml.faultAt([key], `${key}: ${cause}`) : [];
  });
  if (faults.length > 0) throw new Faults(faults);

  const hasWorkspace = Object.keys(settings.workspaces).length > 0;
  return {
    file,
    settings: {
      ...settings,
      data_dir: resolve(beside(file, settings.data_dir)),
      ...(settings.trust_dir && { trust_dir: resolve(beside(file, settings.trust_dir)) }),
      ...(settings.secrets_dir && { secrets_dir: resolve(beside(file, settings.secrets_dir)) }),
      ...(settings.seal_key_file && { seal_key_file: resolve(beside(file, settings.seal_key_file)) }),
      kubernetes: {
        ...settings.kubernetes,
        ca_file: beside(file, settings.kubernetes.ca_file),
        token_file: beside(file, settings.kubernetes.token_file),
      },
      workspaces: hasWorkspace ? settings.workspaces : { main: { agents: {} } },
    },
    upstreamCas: mapAll(settings.egress.ca_files, (path) => readCertificates(beside(file, path))),
  };
}

export function sealKeyFileOf({ seal_key_file, data_dir }: Settings): string {
  return seal_key_file ?? join(data_dir, 'seal-key.pem');
}

/** A separate proxy gets its gates from control, so it loads no skills. If there is no file, it uses the defaults. */
export function loadProxyConfiguration(given: string | undefined): Configuration {
  const file = given ?? DEFAULT_FILES.find((each) => existsSync(each));
  const configured = file ? loadSettings(file) : loadSettings(DEFAULT_FILES[0]!, readYaml(DEFAULT_FILES[0]!, '{}'));
  return { ...configured, skills: [], bundles: new Map() };
}

/** Reads the certificates in `control.ca_file`, if that is set. */
export function readControlCa({ file, settings: { control } }: Configured): string | undefined {
  return control.ca_file && readCertificates(beside(file, control.ca_file));
}

export function readCertificates(file: string): string {
  const pem = readTextFile(file);
  try {
    // Check it now. Node silently ignores a CA that it cannot parse, and every request to that upstream would fail.
    new X509Certificate(pem);
  } catch {
    throw fault(file, 1, 'holds no PEM certificate');
  }
  return pem;
}
