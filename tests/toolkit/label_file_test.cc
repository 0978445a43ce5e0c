#include "executor/tune/label_file.h"

#include <gtest/gtest.h>

#include "tests/support.h"

namespace skiff::train {
namespace {

// Each row as "picture|label".
Names Rows(const Names& lines) {
  Names rows;
  for (const LabelRow& row : ParseLabelFile(lines)) rows.push_back(row.picture + "|" + row.label);
  return rows;
}

TEST(LabelFile, ReadsTheSameFromEachEditorAndSpreadsheet) {
  const Names expected = {"my scans/a.jpg|1,50", R"(b.PNG|say "hi")", "c.tif|two words"};
  for (const Names& lines : {
           Names{"my scans/a.jpg\t1,50", "b.PNG\tsay \"hi\"", "c.tif\ttwo words"},
           Names{"my scans/a.jpg 1,50 ", "", "b.PNG  say \"hi\"", " c.tif \ttwo words", " "},
           Names{"image\ttext\t", "my scans/a.jpg\t\"1,50\"\t", "b.PNG\t\"say \"\"hi\"\"\"\t",
                 "c.tif\ttwo words\t", "\t\t"},
           Names{R"(my scans/a.jpg,"1,50",)", R"(b.PNG,"say ""hi""",)", "c.tif,two words,"},
           Names{R"("my scans/a.jpg";"1,50")", R"("b.PNG";"say ""hi""")", R"("c.tif";"two words")"},
       })
    EXPECT_EQ(Rows(lines), expected) << lines.back();
}

TEST(LabelFile, KeepsQuotationMarksThatAreText) {
  EXPECT_EQ(Rows({"a.jpg\t\"Stop\""}), Names{"a.jpg|\"Stop\""});
  EXPECT_EQ(Rows({"a.jpg\t\"No, sir\"", "b.jpg\t1,5"}), (Names{"a.jpg|\"No, sir\"", "b.jpg|1,5"}));
  EXPECT_EQ(Rows({"a.jpg\t\"1,5\"", "b.jpg\t2"}), (Names{"a.jpg|1,5", "b.jpg|2"}));
}

TEST(LabelFile, FindsTheEndOfAPicturesName) {
  EXPECT_EQ(Rows({"a.jpg masks/a b.png", "a, b.jpg", "plain name\tx.png y", "d.jpg\t,"}),
            (Names{"a.jpg|masks/a b.png", "a, b.jpg|", "plain name|x.png y", "d.jpg|,"}));
  EXPECT_EQ(ParseLabelFile(Names{"", "a.jpg 0"}).front().line, 2);
}

}  // namespace
}  // namespace skiff::train
