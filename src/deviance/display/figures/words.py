"""Every word in the figures: the English, which is also its key, and the Korean."""

from collections.abc import Callable
from typing import Any

from deviance.display.languages import check_language

Say = Callable[..., str]  # English text, and the values for its braces, to text in the chosen language


def translator(language: str) -> Say:
    check_language(language)

    def say(english: str, *values: Any) -> str:
        return (KOREAN[english] if english and language == "ko" else english).format(*values)

    return say


KOREAN = {
    # Shared
    "Nothing to draw": "그릴 값이 없습니다",
    "The points are a sample of the rows, with the outlying ones added.": (
        "점은 일부 행의 표본에 외딴 행을 더한 것입니다."
    ),
    "Showing the top {:,} of {:,}.": "{1:,}개 중 상위 {0:,}개만 표시했습니다.",
    "Row": "행",
    "Predicted probability": "예측 확률",
    "Predicted value": "예측값",
    "On the training rows.": "훈련 데이터 기준입니다.",
    "On out-of-bag rows.": "OOB 데이터 기준입니다.",
    # Diagnostics
    "Diagnostics: {}": "모형 진단: {}",
    "Fitted value": "적합값",
    "Linear predictor": "선형 예측값",
    "Residual": "잔차",
    "Pearson residual": "피어슨 잔차",
    "Standardised residual": "표준화 잔차",
    "Standardised Pearson residual": "표준화 피어슨 잔차",
    "√|Standardised residual|": "√|표준화 잔차|",
    "Residuals against fitted": "잔차 대 적합값",
    "Normal quantile": "정규 분위수",
    "Normal Q-Q": "정규 Q-Q",
    "Scale-location": "척도-위치",
    "Cook's distance": "쿡의 거리",
    "Leverage": "지렛값",
    "Residuals against leverage": "잔차 대 지렛값",
    "Binned residuals": "구간별 잔차",
    "Observed less predicted": "관측 비율 - 예측 확률",
    "Rows without a finite value are left out, as under separation, a leverage of 1 or an exact fit.": (
        "분리, 지렛값 1, 완전 적합 등으로 값이 유한하지 않은 행은 제외했습니다."
    ),
    "Beyond the dashed curve Cook's distance exceeds 0.5, and beyond the solid one 1.": (
        "쿡의 거리는 파선 바깥에서 0.5, 실선 바깥에서 1을 넘습니다."
    ),
    "If the model is right, about 95% of the groups fall in the grey band.": (
        "모형이 옳다면 구간의 약 95%가 회색 띠 안에 들어갑니다."
    ),
    # Estimates and effects
    "Coefficient": "계수",
    "Odds ratio": "오즈비",
    "Ratio": "비",
    "{} (log scale)": "{} (로그 척도)",
    "{:g}% profile-likelihood intervals.": "{:g}% 프로파일 가능도 구간입니다.",
    "{:g}% Wald intervals.": "{:g}% 왈드 구간입니다.",
    "The standard errors are robust.": "강건 표준오차를 사용했습니다.",
    "They ignore that the terms were selected.": "변수 선택 과정은 구간에 반영되지 않았습니다.",
    "The {:,} of {:,} coefficients with the strongest evidence.": "계수 {1:,}개 중 근거가 가장 강한 {0:,}개입니다.",
    "A term that interacts is read where the others are 0 or at their baseline.": (
        "교호작용이 있는 항의 값은 상대 변수가 0 또는 기준 수준일 때의 값입니다."
    ),
    "Scaled columns are in standard deviations, unless marked with a step.": (
        "표준화한 변수는 증가 폭 표시가 없으면 1 표준편차 단위입니다."
    ),
    "Those that are not 0. Scaled columns are in standard deviations.": (
        "0이 아닌 계수입니다. 표준화한 변수는 1 표준편차 단위입니다."
    ),
    "Aliased coefficients are left out.": "완전 공선성으로 추정할 수 없는 계수는 제외했습니다.",
    "Under separation, some estimates are not finite.": "분리 때문에 일부 추정값이 유한하지 않습니다.",
    "Each class is set against {}.": "기준 범주: {}.",
    "An arrow marks a value beyond the scale.": "화살표는 축 범위를 벗어난 값입니다.",
    "Those that are not 0, in the columns' own units.": "0이 아닌 계수를 변수의 원래 단위로 표시했습니다.",
    "Importance": "중요도",
    "Those of no importance are left out.": "중요도가 0인 변수는 제외했습니다.",
    "Fall in impurity, with surrogates": "불순도 감소량 (대리 분할 포함)",
    "Rise in error when shuffled": "값을 섞었을 때의 오차 증가량",
    "Effects": "변수별 효과",
    "{}: the {} lowest and highest of {:,} levels.": "{0}: 수준 {2:,}개 중 양 끝의 {1}개입니다.",
    "The {:,} of {:,} lines that move most.": "선 {1:,}개 중 변화가 가장 큰 {0:,}개입니다.",
    "The {:,} most important of {:,} columns.": "변수 {1:,}개 중 가장 중요한 {0:,}개입니다.",
    "At {}.": "조건: {}.",
    "Partial dependence: predictions averaged over the training rows.": (
        "부분 의존성: 훈련 데이터에 대한 예측의 평균입니다."
    ),
    "Other columns are at their mean or commonest level.": "다른 변수는 평균 또는 최빈 수준에 고정했습니다.",
    "The model has interactions, so effects differ at other values.": (
        "교호작용이 있어 다른 값에서는 효과가 달라집니다."
    ),
    "With {:g}% confidence intervals.": "{:g}% 신뢰구간을 함께 표시했습니다.",
    # Searches
    "Start": "시작",
    "Stepwise selection": "단계적 변수 선택",
    "Residual sum of squares": "잔차제곱합",
    "Deviance": "이탈도",
    "Lower is better.": "낮을수록 좋습니다.",
    "Higher is better.": "높을수록 좋습니다.",
    "On the scale of R's extractAIC.": "R의 extractAIC와 같은 척도입니다.",
    "Best subsets": "최적 부분집합",
    "Number of terms": "항의 수",
    "Mallows' Cp": "맬로스 Cp",
    "Adjusted R²": "수정 R²",
    "The ring marks the best.": "동그라미가 최적입니다.",
    "A row is a subset, with its terms filled.": "각 행은 부분집합이며, 포함된 항을 칠했습니다.",
    "Coefficient path": "계수 경로",
    "Penalty": "벌점",
    "The dotted line marks the model's choice.": "점선은 모형이 선택한 값입니다.",
    "The earliest and largest are in colour.": "먼저 들어온 큰 계수만 색으로 표시했습니다.",
    "Cross-validation": "교차검증",
    "Mean squared error": "평균제곱오차",
    "Mean deviance": "평균 이탈도",
    "Bars are one standard error. The ring marks the choice.": "막대는 1 표준오차, 동그라미는 선택된 값입니다.",
    "The dotted line is one standard error above the least error.": "점선은 최소 오차에 1 표준오차를 더한 값입니다.",
    "Tuning": "튜닝",
    # Trees, forests and networks
    "Tree": "의사결정나무",
    "A box has the predicted class and its share.": "상자에는 예측 범주와 그 비율이 있습니다.",
    "A box has the mean.": "상자의 값은 평균입니다.",
    "A dashed box splits further.": "파선 상자 아래의 분할은 생략했습니다.",
    "and {:,} more": "외 {:,}개",
    "Leaves": "끝마디 수",
    "Error, relative to no split": "상대 오차 (분할 전 = 1)",
    "Out-of-bag error": "OOB 오차",
    "Error rate": "오분류율",
    "Trees": "나무 수",
    "Network": "신경망",
    "Bias": "편향",
    "Solid blue is a positive weight, dashed orange a negative one, and width is size.": (
        "파란 실선은 양의 가중치, 주황 파선은 음의 가중치이며, 굵기는 크기입니다."
    ),
    "Of a large layer, only the units and links with the largest weights are shown.": (
        "큰 층은 가중치가 큰 노드와 연결만 표시했습니다."
    ),
    "The weights are on the scaled columns.": "가중치는 표준화한 변수 기준입니다.",
    "Loss curve": "손실 곡선",
    "Training": "훈련",
    "Held out": "검증",
    "Iteration": "반복",
    "Epoch": "에포크",
    "Mean loss": "평균 손실",
    # Scores
    "event {}": "사건 {}",
    "On held-out rows.": "검증 데이터 기준입니다.",
    "Each class against the rest.": "각 범주를 나머지 전체와 비교했습니다.",
    "The {:,} commonest of {:,} classes.": "범주 {1:,}개 중 가장 흔한 {0:,}개입니다.",
    "ROC curve": "ROC 곡선",
    "False positive rate (1 - specificity)": "위양성률 (1 - 특이도)",
    "Sensitivity": "민감도",
    "Specificity": "특이도",
    "Accuracy": "정확도",
    "Precision": "정밀도",
    "Recall": "재현율",
    "The numbers are cut-offs, and the ring marks the best by Youden's index.": (
        "숫자는 절단값이며, 동그라미는 유덴 지수 기준 최적점입니다."
    ),
    "The dotted line marks the best by Youden's index.": "점선은 유덴 지수 기준 최적 절단값입니다.",
    "Metrics by cut-off": "절단값별 성능",
    "Cut-off": "절단값",
    "Metric": "성능 지표",
    "Precision against recall": "정밀도-재현율 곡선",
    "Calibration": "보정 곡선",
    "Observed share": "관측 비율",
    "Groups of equal size, with {:g}% intervals.": "같은 크기의 그룹과 {:g}% 구간입니다.",
    "Intercept {:z.2f} and slope {:z.2f}, ideally 0 and 1.": "절편 {:z.2f}, 기울기 {:z.2f} (이상적인 값은 0과 1).",
    "Confusion matrix": "혼동행렬",
    "Actual": "실제",
    "Predicted": "예측",
    "Share of the actual class": "실제 범주 내 비율",
    "Accuracy {:.3f}, kappa {:z.3f}.": "정확도 {:.3f}, 카파 {:z.3f}.",
    "Cut-off {:.4g}.": "절단값 {:.4g}.",
    "Actual against predicted": "실제값 대 예측값",
    "Scores on held-out rows": "검증 데이터의 성능",
    "A diamond is the score on the training rows.": "마름모는 훈련 데이터에서의 성능입니다.",
    "Resamples: {:,}.": "재표본 {:,}개.",
    "The best by {} is at the top.": "{} 기준으로 가장 좋은 모형이 맨 위에 있습니다.",
    "Terms used": "사용된 항",
    "Share of the resamples": "재표본 중 비율",
    "Paired differences from {}": "{} 대비 대응 차이",
    # Data
    "Rows": "행 수",
    "(others)": "(기타)",
    "Density": "밀도",
    "Box plots": "상자그림",
    "Classes against values": "값에 따른 범주",
    "The line is the share of the upper class.": "선은 위쪽 범주의 비율입니다.",
    "Values by row": "행 순서에 따른 값",
    "Level counts": "수준별 빈도",
    "Of many levels, the commonest are shown.": "수준이 많으면 가장 흔한 것만 표시했습니다.",
    "Response against predictors": "반응변수 대 설명변수",
    "Scatter matrix": "산점도 행렬",
    "An ellipse holds 95% of a class, if it is normal.": "타원은 정규분포일 때 각 범주의 95%를 포함합니다.",
    "Rows without a response are left out: {:,}.": "반응값이 없는 {:,}개 행은 제외했습니다.",
    "The first {:,} of {:,} columns.": "변수 {1:,}개 중 처음 {0:,}개입니다.",
    "The {:,} of {:,} columns most related to the response.": (
        "변수 {1:,}개 중 반응변수와 관련이 가장 큰 {0:,}개입니다."
    ),
    "Correlation": "상관계수",
    "Correlations": "상관행렬",
    "Grey is undefined.": "회색은 정의되지 않는 값입니다.",
    "A star marks a column to drop.": "별표는 제거할 변수입니다.",
    "{:,} of {:,} columns, the flagged pairs first.": "변수 {1:,}개 중 {0:,}개이며, 상관이 높은 쌍을 먼저 골랐습니다.",
    "Columns of {:,} rows": "변수별 요약 ({:,}행)",
    "Boxes are quartiles, whiskers reach 5% and 95%, and dots are the extremes.": (
        "상자는 사분위수, 수염은 5%와 95%, 점은 최솟값과 최댓값입니다."
    ),
    "The {:,} largest of {:,} groups.": "그룹 {1:,}개 중 가장 큰 {0:,}개입니다.",
    "Gaps in {:,} rows": "결측값 (전체 {:,}행)",
    "Columns with gaps: {:,} of {:,}.": "변수 {1:,}개 중 {0:,}개에 결측값이 있습니다.",
    "The {:,} of {:,} columns with most gaps.": "변수 {1:,}개 중 결측값이 가장 많은 {0:,}개입니다.",
    "Patterns of gaps": "결측 패턴",
    "A filled cell is a gap.": "칠한 칸이 결측입니다.",
    "Gaps by row": "행 순서에 따른 결측값",
    "Darker means more gaps.": "진할수록 결측값이 많습니다.",
    "Near-zero variance": "분산이 0에 가까운 변수",
    "Commonest value over the next": "최빈값과 차순위 값의 빈도비",
    "Distinct values (%)": "고유값 비율 (%)",
    "Columns flagged: {:,} of {:,}.": "변수 {1:,}개 중 {0:,}개가 해당합니다.",
    "Constant ones are at the right edge.": "상수인 변수는 오른쪽 끝에 있습니다.",
    "Scree plot": "스크리 그림",
    "Component": "주성분",
    "Share of variance (%)": "설명된 분산 (%)",
    "The line is the running total.": "선은 누적 비율입니다.",
    "Biplot": "행렬도",
    "Arrows are the loadings, enlarged.": "화살표는 적재값을 확대한 것입니다.",
}
