import { expect } from 'chai';
import { parseYaml } from '../../lib/files/yaml.js';

describe('A YAML file', () => {
  it('may close a list under its key after a line that ends as a block scalar starts', () => {
    expect(parseYaml('a.yaml', 'a: [\n  <b>\n]\nb: [\n  1 # -->\n]\nc: >\n  ]\n')).to.eql({
      a: ['<b>'],
      b: [1],
      c: ']\n',
    });
  });
});
