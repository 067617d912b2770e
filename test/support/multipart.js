/** Writes multipart/form-data by hand, so that a test decides on every byte. */

export const labelWith = (boundary) => ({ 'Content-Type': `multipart/form-data; boundary=${boundary}` });
export const FORM_DATA = labelWith('edge');

/** Each part is `[name, text]`, `[name, content, file name, type]`, or all that stands between two boundaries. */
export function formData(parts, boundary = 'edge') {
  const pieces = parts.flatMap((part) => {
    if (!Array.isArray(part)) return [`--${boundary}\r\n`, part, '\r\n'];
    const [name, content, file, type = 'application/pdf'] = part;
    const more = file === undefined ? '' : `; filename="${file}"\r\nContent-Type: ${type}`;
    return [`--${boundary}\r\nContent-Disposition: form-data; name="${name}"${more}\r\n\r\n`, content, '\r\n'];
  });
  return Buffer.concat([...pieces, `--${boundary}--\r\n`].map((piece) => Buffer.from(piece)));
}
