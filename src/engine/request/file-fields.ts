/** Names the fields of an uploaded file. A gate says that `photo` is a file by binding `photo.sha256`. */

export interface UploadedFile {
  name: string;
  type: string;
  size: number;
  sha256: string;
}

export const FILE_MEMBERS = ['name', 'type', 'size', 'sha256'] as const;

export const fieldsOfFile = (file: string): string[] => FILE_MEMBERS.map((member) => `${file}.${member}`);

/** The files among these fields. */
export function filesAmong(fields: string[]): string[] {
  return fields.flatMap((field) => /^(?!query:).+(?=\.sha256$)/.exec(field)?.[0] ?? []);
}

/** Whether this is the JSON of a whole file, which a gate gets by binding it by its name alone. */
export const isWholeFile = (json: string): boolean => /"sha256":"[\da-f]{64}"\}$/.test(json.slice(-80));
