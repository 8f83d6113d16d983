title: jaxalign
no_version_check: true
no_ai: true
make_data_dir: false
run_modules: [bowtie2, picard, custom_content]
module_order:
  - bowtie2:
      name: Alignment
      info: The summaries of jaxalign, which have the form of Bowtie 2's.
  - picard:
      name: Duplicates
      info: Marked by jaxalign, by Picard's rule.

table_columns_visible:
  PERCENT_DUPLICATION: false  # our own column has it

# By default MultiQC cuts endings such as _trimmed from names, and two samples could then become one.
use_filename_as_sample_name: [bowtie2, picard]
fn_clean_trim: []
fn_clean_exts:
  - type: regex
    pattern: '\.(summary|duplicates)\.txt$'
fn_ignore_files: []
